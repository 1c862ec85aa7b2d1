"""Labels in any script, drawn as they were typed: their fonts and their sizes."""

from __future__ import annotations

import unicodedata
import warnings
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT = "DejaVu Sans"  # comes with Matplotlib
# The beginnings of the names of fonts for Chinese, Japanese and Korean, best first.
CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK",
    "Source Han Sans",
    "Microsoft YaHei",
    "PingFang",
    "Hiragino Sans",
    "Yu Gothic",
    "WenQuanYi",
    "Arial Unicode",
)
NO_GLYPH = "□"


def printable(label: object, limit: int = 200) -> str:
    """The label on one line, with control characters spelled out, cut to `limit` characters.

    A token's ▁ becomes a dot: on a turned label, the bar would look like a letter l.
    """
    text = "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in str(label).replace("▁", "·")
    )
    return text if len(text) <= limit else text[: limit - 1] + "…"


def text_width(text: str, size: float) -> float:
    """The width in inches of the longest line of `text` at `size` points."""
    return max(sum(map(_advance, line)) for line in text.split("\n")) * size / 72


def wrap(words: list[str], size: float, width: float) -> list[str]:
    """The words, joined into lines of at most `width` inches."""
    lines = [""]
    for word in words:
        if lines[-1] and text_width(f"{lines[-1]} {word}", size) > width:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def keep_text_literal(figure: Figure) -> None:
    """Stop `$` from starting a formula, and find a font for each character of the figure."""
    from matplotlib.text import Text

    missing: set[str] = set()
    for text in figure.findobj(Text):
        label = text.get_text()
        text.set_usetex(False)
        if "$" in label:
            text.set_parse_math(False)
        fonts = {char: _font_with(char) for char in label if char != "\n"}
        lacking = {char for char, font in fonts.items() if font is None}
        fallbacks = sorted({font for font in fonts.values() if font and font != FONT})
        text.set_fontfamily([FONT, *fallbacks])
        if fallbacks:
            text.set_fontweight("normal")  # a fallback may have no bold
        if lacking:  # Matplotlib would warn about each of them
            text.set_text("".join(NO_GLYPH if char in lacking else char for char in label))
            missing |= lacking
    if missing:
        from matplotlib import get_cachedir

        # Ticks get their texts anew at each drawing, so their axis must know the new ones.
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            labels = [tick.label1.get_text() for tick in axis.get_major_ticks()]
            if NO_GLYPH in "".join(labels):
                axis.set_ticklabels(labels)
        warnings.warn(
            f"No installed font has some characters of the labels, so they show as {NO_GLYPH}. "
            "For Chinese, Japanese or Korean, install Noto Sans CJK (on Debian, Ubuntu and Colab: "
            "apt install fonts-noto-cjk); for another script, its Noto Sans font. Then delete "
            f"Matplotlib's list of fonts, fontlist-*.json in {get_cachedir()}, and restart Python.",
            stacklevel=1,  # one place and one text, so that Python shows it once
        )


@cache
def _advance(char: str) -> float:
    """The width of a character, as a share of the font's size."""
    from matplotlib.font_manager import findfont, get_font

    if ord(char) not in _characters(FONT):
        return 1.0
    font = get_font(findfont(FONT))
    font.set_size(100, 72)
    return font.load_char(ord(char)).linearHoriAdvance / 65536 / 100


@cache
def _font_with(char: str) -> str | None:
    if ord(char) in _characters(FONT):
        return FONT
    return next((name for name in _fallback_fonts() if ord(char) in _characters(name)), None)


def _fallback_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    # "Last Resort" has a box for every character, and Matplotlib cannot draw colour fonts.
    unusable = ("Last Resort", "LastResort", "Color", "cmex", "STIXNonUnicode")
    names = {
        font.name
        for font in fontManager.ttflist
        if font.style == "normal"
        and font.weight in (400, 500, "normal", "regular")
        and not any(word in font.name for word in unusable)
    }
    installed = sorted(names)
    return [name for best in CJK_FONTS for name in installed if name.startswith(best)] + installed


@cache
def _characters(name: str) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    try:
        path = findfont(FontProperties(family=[name]), fallback_to_default=False)
        return frozenset(get_font(path).get_charmap())
    except (OSError, RuntimeError, ValueError):  # removed since it was listed, or unreadable
        return frozenset()
