"""Magnitude pruning (Han et al., 2015): set the weights that are nearest to zero to zero."""

from collections.abc import Sequence

import numpy as np

from minitransformer import nn
from minitransformer.config_rules import Rule, checked
from minitransformer.errors import InputError, unknown
from minitransformer.experiments.measuring import Pairs, Translators, chosen_pairs, each_of, quality
from minitransformer.experiments.pruned import Pruned, model_of, rebuilt
from minitransformer.experiments.tables import Curve
from minitransformer.models import EncoderDecoder
from minitransformer.nn.variants.layers import GRU
from minitransformer.tasks.translation import Translator

SHARE = Rule("a share from 0 to 1", float, lambda share: 0 <= share <= 1)
ALL = "all"
GROUPS = {nn.FeedForward: "feed_forward", GRU: "gru"}  # all the matrices in these are of one kind

Kinds = str | Sequence[str]


def prune_weights(translator: Translator, keep: float, kinds: Kinds = ALL) -> Pruned:
    """A copy in which each matrix of those kinds keeps only its largest weights: a share `keep`."""
    model, keep, kinds = model_of(translator), checked("keep", keep, SHARE), _listed(kinds)
    weights = model.state_dict()
    for name in matrices(model, kinds):
        flat = weights[name].ravel()
        smallest_first = np.argsort(np.abs(flat), kind="stable")
        flat[smallest_first[: flat.size - round(keep * flat.size)]] = 0
        weights[name] = flat.reshape(weights[name].shape)
    how = f"{100 * keep:g}% of {' and '.join(kinds)} weights"
    return Pruned(translator, rebuilt(translator, model.config, weights), how)


def weight_curve(
    translators: Translators,
    pairs: Pairs = None,
    beam: int = 5,
    keep: Sequence[float] = (0.8, 0.6, 0.4, 0.2, 0.1),
    kinds: Kinds | None = None,
) -> Curve:
    """Quality against the share of weights kept, with one kind of matrix pruned at a time."""
    rows, shares = [], falling_shares(keep)
    for translator in each_of(translators):
        chosen = [*matrices_by_kind(translator.model)] if kinds is None else _listed(kinds)
        matrices(translator.model, chosen)  # refuse a misspelt kind before the slow part
        measured = chosen_pairs(translator, pairs)
        whole = size_and_quality(translator, measured, beam)
        for kind in chosen:
            rows.append({"kind": kind, "keep": 1.0} | whole)
            for share in shares:
                result = size_and_quality(prune_weights(translator, share, kind), measured, beam)
                rows.append({"kind": kind, "keep": share} | result)
    return Curve(rows, ("kind", "keep"), {"sentences": len(measured), "beam": beam})


def matrices_by_kind(model: EncoderDecoder) -> dict[str, list[str]]:
    """The names of the weight matrices. Biases, gains and the like are never pruned."""
    kinds: dict[str, list[str]] = {}
    groups = {f"{name}.": GROUPS[type(x)] for name, x in model.named_modules() if type(x) in GROUPS}
    for name, parameter in model.named_parameters():
        *owners, last = (part for part in name.split(".") if not part.isdigit())
        if owners and last in ("weight", "table") and parameter.ndim >= 2:
            kind = next((groups[start] for start in groups if name.startswith(start)), owners[-1])
            kinds.setdefault(kind, []).append(name)
    return kinds | {ALL: [name for names in kinds.values() for name in names]}


def matrices(model: EncoderDecoder, kinds: Kinds = ALL) -> list[str]:
    known = matrices_by_kind(model)
    for kind in _listed(kinds):
        if kind not in known:
            raise unknown("kind of matrix", kind, known)
    return [name for name in known[ALL] if any(name in known[kind] for kind in _listed(kinds))]


def size_and_quality(translator: Translator, pairs: Pairs, beam: int) -> dict[str, float]:
    """Here `parameters` leaves out the zeros of the matrices, though they are still stored."""
    weights = translator.model.state_dict()
    zeros = sum(int((weights[name] == 0).sum()) for name in matrices(translator.model))
    size = sum(array.size for array in weights.values()) - zeros
    return {"parameters": size} | quality(translator, pairs, beam)


def falling_shares(keep: Sequence[float]) -> list[float]:
    """The shares below 1, largest first. Every curve starts at 1 anyway."""
    shares = {checked("keep", share, SHARE) for share in (keep if np.iterable(keep) else [keep])}
    return sorted(shares - {1}, reverse=True)


def _listed(kinds: Kinds) -> list[str]:
    if not kinds or not np.iterable(kinds):
        raise InputError(f"kinds must name kinds of matrix, such as 'query', not {kinds!r}.")
    return [kinds] if isinstance(kinds, str) else list(dict.fromkeys(kinds))
