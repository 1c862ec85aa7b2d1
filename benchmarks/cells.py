"""Stored numbers as text. A template is a format string, whose specs may start with a style.

"{bleu:.2f}" is the mean over the seeds, "{bleu:each .2f}" lists them, and "{bleu:spread .2f}" adds
their standard deviation. See STYLES for the rest.
"""

import math
import re
from collections.abc import Callable
from statistics import mean, stdev
from string import Formatter
from typing import Any

from benchmarks.store import Value


def number(x: float, form: str) -> str:
    """A stored integer gets no decimals, since they would claim digits that nobody measured."""
    return format(x, re.sub(r"\.\d", ".0", form) if isinstance(x, int) else form)


def centre(value: Value) -> float:
    if isinstance(value, dict):
        return value["mean" if "mean" in value else "median"]
    return mean(value) if isinstance(value, list) else value


def with_spread(value: Value, form: str) -> str:
    if isinstance(value, list) and len(value) > 1:
        value = {"mean": mean(value), "sd": stdev(value)}
    text = number(centre(value), form)
    if not isinstance(value, dict):
        return text
    return f"{text.removesuffix('%')} ± {number(value['sd'], form)}"


def each_seed(value: Value, form: str) -> str:
    return ", ".join(number(x, form) for x in value) if isinstance(value, list) else ""


def duration(seconds: float, _: str) -> str:
    if seconds > 1200:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds:.0f} s" if seconds > 1 else f"{seconds:.2f} s"


STYLES: dict[str, Callable[[Any, str], str]] = {
    "": lambda value, form: number(centre(value), form),
    "each": each_seed,
    "spread": with_spread,
    "range": lambda x, form: f"{x['median']:{form}} ({x['low']:{form}}–{x['high']:{form}})",
    "millions": lambda value, form: f"{centre(value) / 1e6:{form}}M",
    "minutes": lambda seconds, form: f"{centre(seconds) / 60:{form}} minutes",
    "under": lambda seconds, _: f"under {math.floor(centre(seconds) / 60) + 1} minutes",
    "time": duration,
}


class Cells(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, form = format_spec.partition(" ")
        return STYLES[style](value, form) if style in STYLES else STYLES[""](value, format_spec)

    def fill(self, template: str, numbers: dict[str, Value]) -> str:
        """The cell is empty if a number that it needs was not measured."""
        needed = {name for _, name, _, _ in self.parse(template) if name}
        return self.format(template, **numbers) if needed <= numbers.keys() else ""
