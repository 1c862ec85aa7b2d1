"""Pages that work offline, each in one file: the attention viewer, and the report of a run."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from io import BytesIO
from itertools import groupby
from string import Template
from typing import Any

import numpy as np

from minitransformer.errors import InputError
from minitransformer.plots.maps import (
    KINDS,
    AttentionMaps,
    check_maps,
    has_gradients,
    kinds_in,
    token_labels,
)
from minitransformer.plots.marks import marks_in
from minitransformer.plots.style import NEGATIVE, POSITIVE
from minitransformer.plots.training_curves import LogRows, separate_panels

MOST_VERSIONS = 12  # of one sample's translation
SAMPLE_KEYS = {"source": "translation", "prompt": "continuation"}  # what is given: what is made
# The viewer's script removes this, so it stays wherever that script does not run.
BLOCKED = (
    '<p class="blocked">The attention viewer needs JavaScript, which is blocked here. '
    "In JupyterLab, press <b>Trust HTML</b> at the top of this tab.</p>"
)

Result = tuple[str, str, str]  # a measure's name, its value, and what it was measured on


def attention_page(maps: AttentionMaps, title: str = "Attention") -> str:
    """A page where pointing at a word shows what it attends to, by kind, layer and head."""
    if not kinds_in(maps):
        raise InputError(f"These maps hold no weights. Give those of one of: {', '.join(KINDS)}.")
    return _page(title, f"<section>{_viewer(maps)}</section>")


def report_page(
    title: str,
    description: str,
    facts: Mapping[str, str],
    settings: Mapping[str, object],
    log_rows: LogRows,
    maps: AttentionMaps | None,
    *,
    results: Sequence[Result] = (),
    notes: Sequence[str] = (),
) -> str:
    """The report of a training run: its facts, results, curves, samples, attention and settings.

    Each result is (name, value, what it was measured on). The `notes` are paragraphs below them.
    """
    sections = {
        "Results": _results(results, notes),
        "Training": _curves(log_rows),
        **{f"Sample {y}s": _samples(log_rows, x, y) for x, y in SAMPLE_KEYS.items()},
        "Attention": _viewer(maps) if maps is not None and kinds_in(maps) else "",
        "Settings": _pairs(_flatten(settings), "settings"),
    }
    body = BLOCKED if sections["Attention"] else ""  # at the top too, near the button
    body += f'<p class="description">{_text(description)}</p>{_pairs(facts, "facts")}'
    for heading, content in sections.items():
        if content:
            body += f"\n<section><h2>{heading}</h2>\n{content}</section>"
    return _page(title, body)


def _text(value: object) -> str:
    """Anything, as HTML that shows it literally and can be written as UTF-8."""
    return escape(str(value).encode("utf-8", "backslashreplace").decode("utf-8"))


def _asset(name: str) -> str:
    return files("minitransformer.plots").joinpath(name).read_text(encoding="utf-8")


def _page(title: str, body: str) -> str:
    template = Template(_asset("page.html"))
    return template.substitute(title=_text(title), style=_asset("page.css"), body=body)


def _pairs(pairs: Mapping[str, object], style: str) -> str:
    items = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in pairs.items())
    return f'<dl class="{style}">{"".join(items)}</dl>' if pairs else ""


def _flatten(settings: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _results(results: Sequence[Result], notes: Sequence[str]) -> str:
    card = '<div><dt>{}</dt><dd class="value">{}</dd><dd class="note">{}</dd></div>'
    cards = "".join(card.format(*map(_text, result)) for result in results)
    paragraphs = "".join(f'<p class="remark">{_text(note)}</p>' for note in notes)
    return (cards and f'<dl class="results">{cards}</dl>') + paragraphs


def _curves(log_rows: LogRows) -> str:
    """A picture for each panel, so that a narrow screen can stack them."""
    if not log_rows:
        return '<p class="note">Nothing has been logged yet.</p>'
    images = ""
    for title, figure in separate_panels(log_rows).items():
        picture = BytesIO()
        figure.savefig(picture, format="png", dpi=200, metadata={"Software": None})
        source = f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
        images += f'<img alt="{title}, by training step" src="{source}">'
    return f'<div class="curves">{images}</div>'


def _samples(log_rows: LogRows, given: str, made: str) -> str:
    """A card for each of the latest samples, with the steps at which it changed."""
    rows = [row for row in log_rows if row.get("samples")]
    rows = [row for row in rows if all({given, made} <= {*x} for x in row["samples"])]
    history: dict[str, list[tuple[int, str]]] = {}
    for row in rows:
        for sample in row["samples"]:
            history.setdefault(sample[given], []).append((row["step"], sample[made]))
    cards: list[str] = []
    for sample in rows[-1]["samples"] if rows else []:
        exact = sample[made] == sample.get("reference")
        lines = _line(given.capitalize(), sample[given])
        if sample.get("reference") is not None:
            lines += _line("Reference", sample["reference"])
        lines += _line(f"Step {rows[-1]['step']:,}", sample[made], "latest", exact)
        changes = _changes(history[sample[given]], is_open=not cards)
        cards.append(f'<div class="sample"><table>{lines}</table>{changes}</div>')
    return "\n".join(cards)


def _changes(history: list[tuple[int, str]], is_open: bool) -> str:
    versions = [next(same) for _, same in groupby(history, key=lambda entry: entry[1])]
    if len(versions) < 2:
        return ""
    chosen = np.linspace(0, len(versions) - 1, min(len(versions), MOST_VERSIONS)).round()
    lines = "".join(_line(f"Step {versions[i][0]:,}", versions[i][1]) for i in chosen.astype(int))
    count = f"{len(chosen)} of {len(versions)}" if len(chosen) < len(versions) else len(versions)
    summary = f"<summary>How it changed ({count} versions)</summary>"
    return f"<details{' open' if is_open else ''}>{summary}<table>{lines}</table></details>"


def _line(name: str, sentence: str, style: str = "", exact: bool = False) -> str:
    text = _text(sentence) or '<span class="note">(empty)</span>'
    badge = ' <span class="exact">✓ exact</span>' if exact else ""
    return f'<tr class="{style}"><th>{name}</th><td dir="auto">{text}{badge}</td></tr>'


def _viewer(maps: AttentionMaps) -> str:
    kinds: dict[str, Any] = {}
    for kind in kinds_in(maps):
        check_maps(maps, kind)
        queries, keys = token_labels(maps, kind)
        gradients = maps.gradients[kind] if maps.gradients and has_gradients(maps, kind) else None
        kinds[kind] = {
            "names": KINDS[kind],
            "queries": list(map(str, queries)),
            "keys": list(map(str, keys)),
            "marks": marks_in(map(str, [*queries, *keys])),
            "weights": [_pack(layer) for layer in maps.weights[kind]],
            "gradients": [_pack(layer) for layer in gradients] if gradients else None,
        }
    data = json.dumps({"kinds": kinds, "positive": POSITIVE, "negative": NEGATIVE})
    data = data.replace("<", "\\u003c")  # or a token such as </script> would end the element
    template = Template(_asset("viewer.html"))
    return BLOCKED + template.substitute(data=data, script=_asset("viewer.js"))


def _pack(layer: np.ndarray) -> list[str]:
    """Each head's matrix as base64 of little-endian float32, row by row."""
    return [b64encode(head.tobytes()).decode() for head in np.asarray(layer, dtype="<f4")]
