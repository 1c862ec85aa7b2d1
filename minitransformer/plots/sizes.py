"""The sizes of activations and gradients, a row for each layer. course.draw_sizes measures them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from minitransformer.errors import InputError
from minitransformer.plots import style
from minitransformer.plots.style import BLUE, GREEN, INK, MUTED, RED, SMALL, number
from minitransformer.plots.text import printable, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Sizes = dict[str, tuple[float | None, float | None]]  # by name: the activation's, the gradient's
ROW, PANEL, NUMBERS, MARGIN = 0.2, 2.5, 1.0, 0.5  # inches


def size_chart(sizes: Sizes) -> Figure:
    """Two log axes. What has no place on one (0, NaN, infinity, None) is written in red."""
    if not sizes:
        raise InputError("There is nothing to draw: no module returned a tensor or an array.")
    names = [printable(name if len(name) <= 56 else f"…{name[-55:]}", 56) for name in sizes]
    left, height = max(text_width(name, SMALL) for name in names) + 0.3, ROW * len(names)
    figure = style.new_figure(left + 2 * (PANEL + NUMBERS), height + 2 * MARGIN + 0.1)
    for side, (title, colour) in enumerate([("Activation", BLUE), ("Its gradient", GREEN)]):
        axes = style.place(figure, left + side * (PANEL + NUMBERS), MARGIN, PANEL, height)
        style.style_chart(axes, title, "root mean square", None)
        axes.set_yticks(range(len(names)), [""] * len(names) if side else names, color=INK)
        axes.set_ylim(len(names) - 0.5, -0.5)
        absent = ["not called" if x is None else "no gradient" for x, _ in sizes.values()]
        _draw_column(axes, [pair[side] for pair in sizes.values()], absent, colour)
    return style.finish(figure)


def _draw_column(axes: Axes, values: list[float | None], absent: list[str], colour: str) -> None:
    # The axis holds powers of ten, since Matplotlib's log scale overflows near the largest floats.
    powers = {row: math.log10(x) for row, x in enumerate(values) if x and math.isfinite(x)}
    low = math.floor(min([-5, *powers.values()]) - 0.2)  # so that most figures share one scale
    high = math.ceil(max([1, *powers.values()]) + 0.2)
    ticks = [n for n in range(low, high + 1) if n % math.ceil((high - low) / 5) == 0]
    axes.set_xticks(ticks, [f"1e{n}".replace("-", "−") if n else "1" for n in ticks])
    axes.set_xlim(low, high)
    axes.plot(list(powers.values()), list(powers), "o", color=colour, markersize=5)
    for row, value in enumerate(values):
        text, usual = absent[row] if value is None else number(value), row in powers
        if not usual:
            axes.axhspan(row - 0.45, row + 0.45, color=RED, alpha=0.15, linewidth=0)
        ink, beside = MUTED if usual else RED, axes.get_yaxis_transform()
        axes.text(1.03, row, text, transform=beside, color=ink, size=SMALL, va="center")
