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

STATED_SIDES = {"source", "target"}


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
        names = header or table.languages or []
        source, target = [_find(name, names) for name in self.layout.names] or (None, None)
        if source is not None and target is not None and source != target:
            return source, target
        picked = self._as_in_training(table, sample, header, width)
        if header and {role(name) for c, name in enumerate(header) if c in picked} == STATED_SIDES:
            return columns.pick_text(table, sample, header, width)
        if source != target and {source, target} & {*picked}:
            swap = source == picked[1] or target == picked[0]
        else:
            rows = [row for row in sample if len(row) > max(picked)]
            swap = self._own_words(rows, *picked[::-1]) > 3 * self._own_words(rows, *picked) + 2
        return picked[::-1] if swap else picked

    def _as_in_training(
        self, table: Table, sample: list[list[str]], header: list[str], width: int
    ) -> Columns:
        own = self.layout
        if not own.columns or max(own.columns) >= width or bool(own.width) == bool(table.languages):
            return columns.pick_text(table, sample, header, width)  # it is another kind of file
        if self.options.columns and own.width == width and not header:
            return own.columns[0], own.columns[1]
        try:
            picked = columns.pick_text(table, sample, header, width)
        except InputError:
            if self.options.columns:
                return own.columns[0], own.columns[1]
            raise
        return picked[::-1] if own.columns[0] > own.columns[1] else picked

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
