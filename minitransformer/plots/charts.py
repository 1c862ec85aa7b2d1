"""Line and bar charts, for the results of experiments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer.errors import InputError
from minitransformer.plots import style
from minitransformer.plots.style import INK, MUTED, SERIES, SMALL, number
from minitransformer.plots.text import printable, text_width, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, HEIGHT = 6.4, 3.5  # inches, without the legend
MARKERS, DASHES = "os^Dv<>", ("-", "--", ":")


def lines(
    series: Mapping[Any, Any],
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    log_x: bool = False,
    log_y: bool = False,
) -> Figure:
    """Draw `{label: y}` or `{label: (x, y)}`. A log axis leaves out values of zero or less."""
    figure, axes = _chart(series, "{'loss': [3.1, 2.4]}", xlabel, ylabel, title)
    handles, xs, ys = {}, [], []
    for index, (label, values) in enumerate(series.items()):
        paired = isinstance(values, tuple | list) and len(values) == 2 and np.iterable(values[0])
        y = _vector(values[1] if paired else values, label)
        x = _vector(values[0], label) if paired else np.arange(len(y), dtype=float)
        if len(x) != len(y):
            raise InputError(f"{label!r} has {len(x)} x and {len(y)} y. Give one x for each y.")
        xs.append(x)
        ys.append(y)
        cycle, colour = divmod(index, len(SERIES))
        (handles[label],) = axes.plot(
            x,
            y,
            color=SERIES[colour],
            linestyle=DASHES[cycle % len(DASHES)],
            linewidth=1.7,
            marker=MARKERS[colour] if len(y) <= 25 else "",
            markersize=4.5,
        )
    if log_x:
        _use_log_scale(axes, "x", np.concatenate(xs))
    elif all((x == x.round()).all() for x in xs):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if log_y:
        _use_log_scale(axes, "y", np.concatenate(ys))
    _add_legend(figure, axes, handles)
    return style.finish(figure)


def bars(
    series: Mapping[Any, Any],
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    log_y: bool = False,
    categories: Sequence[object] | None = None,
) -> Figure:
    """Draw `{label: number}`; or `{label: numbers}`, grouped over `categories`."""
    figure, axes = _chart(series, "{'greedy': 0.91, 'beam': 0.95}", xlabel, ylabel, title)
    if categories is None and not any(np.iterable(values) for values in series.values()):
        groups, categories = {"": _vector(list(series.values()), "The bars")}, list(series)
    else:
        groups = {label: _vector(values, label) for label, values in series.items()}
    count = len(categories) if categories is not None else len(next(iter(groups.values())))
    for label, values in groups.items():
        if len(values) != count or not count:
            raise InputError(
                f"{label!r} has {len(values)} numbers for {count} categories. "
                "Give one or more categories, and one number for each."
            )
    slot = (WIDTH - 0.8) / (count + 0.4)  # inches for a category
    width = (0.8 if len(groups) > 1 else 0.62) / len(groups)
    texts = {label: [number(value) for value in values] for label, values in groups.items()}
    widest = max(text_width(text, SMALL - 0.5) for row in texts.values() for text in row)
    handles = {}
    for index, (label, values) in enumerate(groups.items()):
        x = np.arange(count) + (index - (len(groups) - 1) / 2) * width
        heights = np.where(np.isfinite(values), values, 0)
        handles[label] = axes.bar(x, heights, 0.94 * width, color=SERIES[index % len(SERIES)])
        if widest <= slot * (width if len(groups) > 1 else 0.95):
            axes.bar_label(handles[label], texts[label], padding=2, size=SMALL - 0.5, color=MUTED)
    if categories is None:
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    else:
        names = [printable(name, 28) for name in categories]
        crowded = max(text_width(name, SMALL) for name in names) > 0.92 * slot
        slant: dict[str, Any] = {"rotation": 40 if slot > 0.25 else 90, "ha": "right"}
        slant |= {"va": "center", "rotation_mode": "anchor"}
        axes.set_xticks(range(count), names, color=INK, **(slant if crowded else {}))
    axes.set_xlim(-0.7, count - 0.3)
    axes.grid(False, axis="x")
    if any((values < 0).any() for values in groups.values()) and not log_y:
        axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.margins(y=0.1)
    if log_y:
        _use_log_scale(axes, "y", np.concatenate(list(groups.values())))
    if "" not in groups or len(groups) > 1:
        _add_legend(figure, axes, handles)
    return style.finish(figure)


def padded_batches(ways: Mapping[str, Sequence[Sequence[int]]]) -> Figure:
    """Draw `{title: batches}` side by side, on one scale. A batch is its sentences' lengths."""
    figure = style.new_figure(3.4 * len(ways) + 1, 4.8, constrained=True)
    (panels,) = figure.subplots(1, len(ways), sharex=True, sharey=True, squeeze=False)
    for axes, (title, batches) in zip(panels, ways.items(), strict=True):
        style.style_chart(axes, title, "cells", None)
        top = 0
        for batch in batches:
            rows = top + np.arange(len(batch))
            padding = axes.barh(rows, max(batch), color=style.ORANGE)
            tokens = axes.barh(rows, batch, color=style.SKY)
            top += len(batch) + 1
        axes.set(yticks=[], ylim=(top - 1, -1))
        axes.grid(False)
        axes.locator_params(axis="x", integer=True)
        axes.vlines(range(max(map(max, batches))), -1, top, color="white", linewidth=0.8)
    style.add_legend(figure, {"token": tokens, "padding": padding}, loc="outside right upper")
    return style.finish(figure)


def _chart(
    series: object, example: str, xlabel: str | None, ylabel: str | None, title: str | None
) -> tuple[Figure, Axes]:
    if not isinstance(series, Mapping) or not series:
        raise InputError(f"A chart needs a dict with one or more entries, such as {example}.")
    figure = style.new_figure(WIDTH, HEIGHT, constrained=True)
    axes = figure.add_subplot()
    style.style_chart(axes, "\n".join(wrap((title or "").split(), 11, WIDTH - 1)), xlabel, ylabel)
    return figure, axes


def _vector(values: object, label: object) -> np.ndarray:
    array = style.as_array(values, repr(label)).astype(float)
    if array.ndim != 1:
        raise InputError(f"{label!r} has shape {array.shape}. Give a flat list of numbers.")
    return array


def _add_legend(figure: Figure, axes: Axes, handles: dict[Any, Any]) -> None:
    """Beside the chart, where it can hide nothing."""
    columns = -(-len(handles) // 13)
    widest = max(text_width(printable(label, 48), SMALL + 0.5) for label in handles)
    figure.set_figwidth(WIDTH + columns * (widest + 0.6))
    style.add_legend(axes, handles, loc="upper left", bbox_to_anchor=(1.01, 1), ncols=columns)


def _use_log_scale(axes: Axes, name: str, values: np.ndarray) -> None:
    from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullFormatter, NullLocator

    shown = np.unique(values[np.isfinite(values) & (values > 0)])
    if not len(shown):
        raise InputError(f"A log axis needs a value above zero. Leave out log_{name}=True.")
    axis = axes.xaxis if name == "x" else axes.yaxis
    if name == "x":
        axes.set_xscale("log", nonpositive="mask")
    else:  # a bar starts at zero, so it is clipped; a line gets a gap
        axes.set_yscale("log", nonpositive="clip" if axes.containers else "mask")
    gaps = np.diff(np.log10(shown))
    decades = gaps.sum()
    if name == "x" and 1 < len(shown) <= 12 and gaps.min() > decades / 14:
        axis.set_major_locator(FixedLocator(shown.tolist()))  # a sweep: 4, 16, 64, 256
        axis.set_minor_locator(NullLocator())
    elif 0 < decades < 0.8:
        axis.set_major_locator(MaxNLocator(5))
    elif decades < 2.5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(lambda value, _: number(value))
    axis.set_minor_formatter(NullFormatter())
