"""The curves of one training run, or of several side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer.errors import InputError
from minitransformer.plots.style import (
    BLUE,
    MUTED,
    RED,
    SERIES,
    add_legend,
    finish,
    new_figure,
    place,
    style_chart,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

LogRows = Sequence[Mapping[str, Any]]

# The title of each panel, and the keys of the log that it draws.
PANELS = {
    "Loss per token": ("loss", "valid_loss"),
    "Next tokens right in validation (%)": ("valid_accuracy",),
    "Learning rate": ("lr",),
    "Gradient norm": ("grad_norm",),
}
NOISY = ("loss", "grad_norm")


def curves(log_rows: LogRows | Mapping[str, LogRows]) -> Figure:
    """Draw loss, accuracy, learning rate and gradient norm from a run's log, or `{label: log}`."""
    runs = dict(log_rows) if isinstance(log_rows, Mapping) else {"": log_rows}
    comparing = isinstance(log_rows, Mapping)
    titles = _logged_panels(runs)

    # Placed by hand, because a layout engine would double the cost of drawing.
    columns, rows = min(len(titles), 2), (len(titles) + 1) // 2
    legend_columns = 2 * columns - 1
    top = 0.1 + 0.24 * -(-len(runs) // legend_columns) if comparing else 0.0
    figure = new_figure(4.6 * columns, top + 2.75 * rows)
    handles: dict[str, Line2D] = {}
    for index, title in enumerate(titles):
        axes = place(figure, 0.68 + 4.6 * (index % 2), top + 0.38 + 2.75 * (index // 2), 3.7, 1.87)
        if index:
            axes.sharex(figure.axes[0])
        for label, line in _draw_panel(axes, title, runs, comparing):
            handles.setdefault(label, line)
    if comparing and handles:
        add_legend(figure, handles, loc="upper center", ncols=legend_columns)
    return finish(figure)


def separate_panels(log_rows: LogRows) -> dict[str, Figure]:
    """The panels of `curves` by title, each a figure that is narrow enough for a phone."""
    runs, figures = {"": log_rows}, {}
    for title in _logged_panels(runs):
        figure = new_figure(3.6, 2.4)
        axes = place(figure, 0.62, 0.32, 2.8, 1.6)
        if _draw_panel(axes, title, runs, comparing=False):
            last = max(row["step"] for row in log_rows) or 1
            axes.set_xlim(-0.03 * last, 1.03 * last)  # the same in every panel
        figures[title] = finish(figure)
    return figures


def _logged_panels(runs: Mapping[str, LogRows]) -> list[str]:
    """The titles of the panels that have something to show, or else the first."""
    titles = [
        title
        for title, keys in PANELS.items()
        if any(len(_series(rows, key)[0]) for key in keys for rows in runs.values())
    ]
    return titles or list(PANELS)[:1]


def _draw_panel(
    axes: Axes, title: str, runs: Mapping[str, LogRows], comparing: bool
) -> list[tuple[str, Line2D]]:
    """Returns each line that it drew, with the label of its run."""
    style_chart(axes, title, "step", None)
    axes.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    axes.locator_params(axis="y", nbins=5)
    lines = []
    styles: dict[str, Line2D] = {}
    for key in PANELS[title]:
        validation = key.startswith("valid")
        for run, (label, rows) in enumerate(runs.items()):
            steps, values = _series(rows, key)
            if len(steps):
                colour = SERIES[run % len(SERIES)] if comparing else RED if validation else BLUE
                line = _draw(axes, key, steps, values, colour)
                lines.append((label, line))
                styles.setdefault("validation" if validation else "training", line)
    if not lines:
        axes.set(xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
        axes.text(0.5, 0.5, "Nothing has been logged yet", ha="center", color=MUTED)
        return []
    if len(PANELS[title]) == 2:
        add_legend(axes, styles, loc="upper right")
    if axes.dataLim.y0 >= 0:
        axes.set_ylim(0, 1.06 * axes.dataLim.y1 or 1)
    return lines


def _series(rows: LogRows, key: str) -> tuple[np.ndarray, np.ndarray]:
    """The steps that have `key`, and its values there."""
    try:
        points = [(row["step"], row[key]) for row in rows if row.get(key) is not None]
        steps, values = np.array(points, dtype=float).reshape(-1, 2).T
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read 'step' and {key!r} from the log. Give a list of dicts of numbers, "
            "such as [{'step': 1, 'loss': 4.2}], or a dict of such lists to compare runs."
        ) from error
    values[~np.isfinite(values)] = np.nan  # a gap in the line
    return steps, 100 * values if key == "valid_accuracy" else values


def _draw(axes: Axes, key: str, steps: np.ndarray, values: np.ndarray, colour: str) -> Line2D:
    if key.startswith("valid"):
        dashes, every = "--" if key == "valid_loss" else "-", max(1, len(steps) // 25)
        return axes.plot(steps, values, "o" + dashes, c=colour, lw=1.3, ms=4, markevery=every)[0]
    if key in NOISY and len(steps) >= 100:
        axes.plot(steps, values, color=colour, linewidth=0.7, alpha=0.25)
        values = _moving_average(values, reach=len(steps) // 80)
    return axes.plot(steps, values, color=colour, lw=1.6, marker="." if len(steps) < 10 else "")[0]


def _moving_average(values: np.ndarray, reach: int) -> np.ndarray:
    """The mean of `reach` values on each side. Fewer at first, where the loss falls fast."""
    index = np.arange(len(values))
    side = np.minimum(reach, index)
    known = ~np.isnan(values)
    sums, counts = (np.append(0, np.cumsum(x)) for x in (np.where(known, values, 0), known))
    start, stop = index - side, np.minimum(index + side + 1, len(values))
    means = (sums[stop] - sums[start]) / np.maximum(counts[stop] - counts[start], 1)
    return np.where(known, means, np.nan)
