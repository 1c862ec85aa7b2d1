"""Reading more pairs, to validate or to score, the way round that a run was trained."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from minitransformer.data.reading import columns
from minitransformer.data.reading.columns import Columns
from minitransformer.data.reading.headers import meanings, role
from minitransformer.data.reading.options import ReadOptions
from minitransformer.data.reading.table import Table
from minitransformer.data.text import Pair
from minitransformer.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Where the sources and the targets stood. A run keeps this."""

    names: Sequence[str] = ()  # from the header, or the languages of files or of a named corpus
    columns: Sequence[int] = ()
    width: int = 0  # of the table; 0 for two aligned files

    def __post_init__(self) -> None:
        fields = (self.names, str), (self.columns, int), ([self.width] * 2, int)
        if not all([type(x) for x in values] in ([], [kind] * 2) for values, kind in fields):
            raise TypeError("layout does not hold two names, two columns and a width")
        if min(self.columns, default=0) < 0:
            raise ValueError("layout has a negative column")

    @classmethod
    def of(cls, table: Table, header: list[str], picked: Columns, width: int) -> "Layout":
        names = [[*(header or table.languages or []), *[""] * width][c].strip() for c in picked]
        return cls(names, picked, 0 if table.languages else width)


@dataclass(frozen=True)
class Direction:
    layout: Layout
    pairs: Sequence[Pair]  # some of the run's
    options: ReadOptions  # that its data was read with

    def pick(self, table: Table, sample: list[list[str]], header: list[str], width: int) -> Columns:
        """By the columns' names; else by whose words they hold; else as in the training file."""
        names, own = header or table.languages or [], self.layout
        source, target = [_find(name, names) for name in own.names] or (None, None)
        if source is not None and target is not None and source != target:
            return source, target
        alike = (
            bool(own.columns)
            and max(own.columns) < width
            and bool(own.width) != bool(table.languages)
        )
        if alike and own.width == width and not header:
            first, second = own.columns
        else:
            try:
                first, second = columns.pick_text(table, sample, header, width)
            except InputError:
                if not (alike and self.options.columns):
                    raise
                first, second = sorted(own.columns)
            if header and {role(header[first]), role(header[second])} == {"source", "target"}:
                return first, second
            if alike and own.columns[0] > own.columns[1]:
                first, second = second, first
        if {source, target} & {first, second} and source != target:
            return (second, first) if source == second or target == first else (first, second)
        rows = [row for row in sample if len(row) > max(first, second)]
        as_given, swapped = (
            self._own_words(rows, *order) for order in [(first, second), (second, first)]
        )
        return (second, first) if swapped > 3 * as_given + 2 else (first, second)

    def _own_words(self, rows: list[list[str]], source: int, target: int) -> int:
        """How many words are on the side where the run alone has them."""
        sources, targets = (_words([pair[side] for pair in self.pairs]) for side in (0, 1))
        in_sources = _words([row[source] for row in rows]) & (sources - targets)
        return len(in_sources) + len(_words([row[target] for row in rows]) & (targets - sources))


def _words(texts: list[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts).casefold()))


def _find(name: str, names: list[str]) -> int | None:
    """The one column of this name, or else of this meaning: `de` finds `German text`."""
    for form in (columns.key, lambda text: {m for m in meanings(text) if m[0] != "text"}):
        if form(name) and [form(other) for other in names].count(form(name)) == 1:
            return [form(other) for other in names].index(form(name))
    return None
