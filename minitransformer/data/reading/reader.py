"""The one reader of users' sentence pairs. It drops nothing without saying so."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass

from minitransformer.data.reading import columns
from minitransformer.data.reading.delimited import NAMES, Row
from minitransformer.data.reading.direction import Direction, Layout
from minitransformer.data.reading.options import DEFAULT_OPTIONS, ReadOptions
from minitransformer.data.reading.table import Table, read_aligned, read_table
from minitransformer.data.text import Pair, normalise
from minitransformer.errors import InputError
from minitransformer.files import expanded
from minitransformer.progress import tracked

FilePath = str | os.PathLike[str]
Source = FilePath | tuple[FilePath, FilePath]


@dataclass(frozen=True)
class Reading:
    pairs: list[Pair]
    notes: list[str]  # what was detected, and how many rows were skipped and why
    layout: Layout = Layout()

    def __repr__(self) -> str:
        return f"<Reading of {len(self.pairs)} pairs: {' '.join(self.notes)}>"


def read_pairs(source: Source, options: ReadOptions = DEFAULT_OPTIONS) -> Reading:
    """The normalised pairs of one TSV, CSV or JSON file, or of two line-aligned files."""
    return read_following(None, source, options)


def read_following(direction: Direction | None, source: Source, options: ReadOptions) -> Reading:
    """The pairs in the `direction` of a run, unless --columns says otherwise."""
    match source:
        case str() | os.PathLike():
            table = read_table(expanded(source), options)
        case (str() | os.PathLike() as first, str() | os.PathLike() as second):
            table = read_aligned((expanded(first), expanded(second)), options)
        case _:
            raise InputError(f"Give one file of pairs or two aligned files, not {source!r:.80}.")
    return _pairs_in(table, options, None if options.columns else direction)


def _pairs_in(table: Table, options: ReadOptions, direction: Direction | None) -> Reading:
    events: dict[str, list[int]] = defaultdict(list)  # lines, by what was done with them
    rows, header, found = [row for row in table.rows if _filled(row)], table.names or [], table.kind
    if rows and not (table.separator or table.names or table.languages):
        raise InputError(
            f"{table.name} has no second column: most lines have no tab, semicolon or comma "
            "between a sentence and its translation. If that is in another file, give the two "
            "files, source first. If a space follows each separator, name it with --separator."
        )
    if rows and not table.names:
        names = direction.layout.names if direction else (options.columns or "").split(",")
        titles, header = columns.find_start(rows, options.header, names)
        events["skipped {} above the table"] = [row.line for row in rows[:titles]]
        found += f", header on line {rows[titles].line}" if header else ", no header"
        rows = rows[titles + bool(header) :]
    if not rows:
        raise _no_pairs(table, [found])

    shapes = Counter((len(row.cells), used) for row in rows if (used := _filled(row)) > 1)
    # On a tie the narrower shape is taken, because a stray separator makes a row wider.
    shape = min(shapes, key=lambda shape: (-shapes[shape], shape), default=(2, 2))
    shape = (len(header), _filled(Row(0, header))) if header else shape
    stated = options.columns or direction and direction.options.columns
    width = max(shape[0], *(len(row.cells) for row in rows)) if stated else shape[0]
    if options.columns:
        picked = columns.pick_named(
            options.columns, header or table.languages or [], width, table.name
        )
    else:
        pick = direction.pick if direction else columns.pick_text
        picked = pick(table, columns.sample_of(rows), header, width)
    names = header or table.languages or []
    source, target = (columns.label(column, names) for column in picked)
    found += f"; source is column {source}, target is column {target}"
    found += ", in the run's direction" if direction and picked[0] > picked[1] else ""
    found += f", of {width} (--columns picks others)" if width > 2 else ""

    pairs = []
    for row in tracked(rows, "Checking the rows"):
        if table.separator and _is_ragged(row, shape, table.separator, bool(header)):
            if not (stated and table.separator == "\t"):
                raise _ragged(table, row, shape[1], picked)
            events["ignored extra fields in {}"].append(row.line)
        source, target = (row.cells[c] if c < len(row.cells) else "" for c in picked)
        if not table.names and "\n" in source + target:
            events["joined the lines of a cell in {}"].append(row.line)
        source, target = normalise(source), normalise(target)
        if not table.names and row.cells == header:
            events["skipped {} repeating the header"].append(row.line)
        elif source and target:
            pairs.append((source, target))
        else:
            events[f"skipped {{}} with no {'target' if source else 'source'}"].append(row.line)
    events["skipped {} left blank"] = [row.line for row in table.rows if not _filled(row)]
    order = sorted(filter(events.get, events), key=lambda event: event.startswith("skipped"))
    notes = [found, *(_told(event, events[event]) for event in order)]
    if not pairs:
        raise _no_pairs(table, notes)
    layout = Layout.of(table, header, picked, width)
    return Reading(pairs, [f"{table.name}: {note}." for note in notes], layout)


def _filled(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    width = len(row.cells)
    while width and not row.cells[width - 1].strip():
        width -= 1
    return width


def _told(event: str, lines: list[int]) -> str:
    s = "s" * (len(lines) > 1)
    listed = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
    return event.format(f"{len(lines):,} row{s}") + f" (line{s} {listed})"


def _no_pairs(table: Table, notes: list[str]) -> InputError:
    cure = "Each line needs a sentence, a tab and its translation"
    return InputError(f"{table.name} has no pairs ({'; '.join(notes)}). {cure}.")


def _is_ragged(row: Row, shape: tuple[int, int], separator: str, has_header: bool) -> bool:
    """Whether a separator inside a sentence may have shifted this row's cells, or the others'."""
    fields, used = shape
    if len(row.cells) >= fields:
        return len(row.cells) > fields and _filled(row) > used
    # A short row just lacks its last cells, unless it is the only kind without a stray comma.
    return 1 < _filled(row) < used and separator != "\t" and not has_header


def _ragged(table: Table, row: Row, usual: int, picked: columns.Columns) -> InputError:
    cure = f"Put quotes around each sentence that has a {NAMES[table.separator]}"
    if table.separator == "\t":
        cure += f", or pass over the extra fields with --columns {picked[0] + 1},{picked[1] + 1}"
    cause = f"line {row.line} has {_filled(row)} fields where the others have {usual}"
    return InputError(f"{table.name}: {cause}. {cure}.")
