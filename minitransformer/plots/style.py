"""The look that all figures share, and how one is begun, finished and saved."""

from __future__ import annotations

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer.errors import InputError
from minitransformer.plots.text import FONT, keep_text_literal, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. page.css repeats some.
BLUE, RED, GREEN = "#0072b2", "#d55e00", "#009e73"
ORANGE, PINK, SKY = "#e69f00", "#cc79a7", "#56b4e9"
INK, MUTED, FAINT, PALE = "#1f2933", "#616e7c", "#c5ccd3", "#eef1f4"
SERIES = (BLUE, RED, GREEN, ORANGE, PINK, SKY, INK)
POSITIVE = ("#ffffff", "#8fc6e8", BLUE, "#07304f")  # from zero upwards
NEGATIVE = ("#ffffff", "#f5b98a", RED, "#6b2800")  # from zero downwards

TITLE, LABEL, SMALL = 12.0, 10.0, 8.5  # sizes of text, in points
PAGE_WIDTH = 10.0  # inches that a notebook shows without shrinking
FORMATS = (".png", ".svg", ".pdf")


def new_figure(width: float, height: float, constrained: bool = False) -> Figure:
    from minitransformer.plots.figure import NotebookFigure

    figure = NotebookFigure(figsize=(width, height), dpi=100, facecolor="white")
    if constrained:
        figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.1)
    else:
        figure.set_layout_engine("none")
    return figure


def finish(figure: Figure) -> Figure:
    """The last step of every function that makes a figure."""
    keep_text_literal(figure)
    return figure


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """New axes, placed in inches from the top left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    """Text, placed in inches from the top left corner."""
    across, down = figure.get_size_inches()
    style = {"size": LABEL, "color": INK, "va": "top", **style}
    figure.text(left / across, 1 - top / down, text, **style)


def sketch(width: float, height: float) -> tuple[Figure, Axes]:
    """A blank sheet for a diagram, in inches from the bottom left corner."""
    figure = new_figure(width, height)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def style_chart(axes: Axes, title: str | None, xlabel: str | None, ylabel: str | None) -> None:
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(which="both", color=FAINT, labelcolor=MUTED, labelsize=SMALL)
    axes.tick_params(which="both", labelfontfamily=FONT)
    axes.grid(color=PALE, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.set_title(title or "", loc="left", size=LABEL + 1, color=INK)
    axes.set_xlabel(xlabel or "", size=LABEL - 0.5, color=MUTED)
    axes.set_ylabel(ylabel or "", size=LABEL - 0.5, color=MUTED)


def add_legend(owner: Axes | Figure, handles: dict[Any, Any], **options: Any) -> None:
    # The labels are set afterwards, because Matplotlib drops those that begin with "_".
    blanks = [" "] * len(handles)
    legend = owner.legend(
        list(handles.values()), blanks, frameon=False, fontsize=SMALL + 0.5, **options
    )
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set(text=printable(label, 48), color=INK)


def colour_scale(signed: bool) -> Colormap:
    """White at zero, blue above it, orange below it; grey where there is no finite number."""
    from matplotlib.colors import LinearSegmentedColormap

    stops = NEGATIVE[:0:-1] + POSITIVE if signed else POSITIVE
    return LinearSegmentedColormap.from_list("weights", stops, N=255).with_extremes(bad=FAINT)


def number(value: float) -> str:
    """A short form for a tick or a cell: 0.25, −3, 1500, 2e−5."""
    if np.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        text = f"{value + 0.0:.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"
    elif np.isnan(value):
        return "nan"
    else:
        digits, power = f"{value:.1e}".split("e")
        text = f"{digits.removesuffix('.0')}e{int(power)}"
    return text.replace("-", "−")


def as_array(values: object, name: str) -> np.ndarray:
    """`values` as an array of booleans or real numbers."""
    cure = "Pass a NumPy array or a list of numbers (for a tensor, its .data; from a GPU, .get())."
    if hasattr(values, "requires_grad"):
        raise InputError(f"{name} is a tensor. {cure}")
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers. {cure}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} is not an array of real numbers. {cure}")
    return array if array.dtype == bool else array.astype(float)


def save(figure: Figure, path: str | PathLike[str]) -> None:
    """Write the figure as .png, .svg or .pdf, by the suffix of `path`."""
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"Cannot save a figure as {target}. End the name in .png, .svg or .pdf.")
    picture = BytesIO()  # drawn first, so that a failure leaves an older file as it was
    figure.savefig(picture, format=suffix[1:], dpi=200)
    try:
        target.write_bytes(picture.getvalue())
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. "
            "Choose a file in a folder that exists and that you may write to."
        ) from error
