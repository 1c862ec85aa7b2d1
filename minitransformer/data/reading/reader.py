"""The one reader of users' sentence pairs. It drops nothing without saying so."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from minitransformer.data.reading import columns
from minitransformer.data.reading.lines import (
    DEFAULT_OPTIONS,
    ReadOptions,
    encoding_of,
    split_lines,
    unpacked,
)
from minitransformer.data.reading.table import SAMPLE_ROWS, SEPARATORS, Row, filled, parse
from minitransformer.data.text import Pair, normalise
from minitransformer.errors import InputError

FilePath = str | os.PathLike[str]
Source = FilePath | tuple[FilePath, FilePath]

LINES_PER_MB = 20_000  # of --max-corpus-mb: in memory, even an empty line takes room


@dataclass(frozen=True)
class Reading:
    pairs: list[Pair]
    notes: list[str]  # what was detected, and how many rows were skipped and why

    def __repr__(self) -> str:
        return f"<Reading of {len(self.pairs)} pairs: {' '.join(self.notes)}>"


def read_pairs(source: Source, options: ReadOptions = DEFAULT_OPTIONS) -> Reading:
    """The normalised pairs of one TSV, CSV or JSON Lines file, or of two line-aligned files."""
    match source:
        case str() | os.PathLike():
            return _read_table(os.fspath(source), options)
        case (str() | os.PathLike() as first, str() | os.PathLike() as second):
            return _read_aligned(os.fspath(first), os.fspath(second), options)
    raise InputError(f"Give one file of pairs or two aligned files, not {source!r:.80}.")


class _Collector:
    """Gathers the pairs, and the lines that gave none."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pairs: list[Pair] = []
        self.skipped: dict[str, list[int]] = defaultdict(list)  # lines, by reason

    def add(self, line: int, source: str, target: str) -> None:
        source, target = normalise(source), normalise(target)
        if source and target:
            self.pairs.append((source, target))
        else:
            self.skipped["with no target" if source else "with no source"].append(line)

    def finish(self, notes: list[str]) -> Reading:
        for reason, lines in self.skipped.items():
            notes.append(f"skipped {_count(lines, 'row')} {reason} ({_places(lines)}).")
        if not self.pairs:
            raise _no_pairs(self.name, notes)
        return Reading(self.pairs, [f"{self.name}: {note}" for note in notes])


def _count(items: list[int], noun: str) -> str:
    return f"{len(items):,} {noun}{'s' * (len(items) > 1)}"


def _places(lines: list[int]) -> str:
    listed = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
    return f"line{'s' * (len(lines) > 1)} {listed}"


def _no_pairs(name: str, notes: list[str]) -> InputError:
    seen = f" ({'; '.join(note.rstrip('.') for note in notes)})" if notes else ""
    return InputError(
        f"{name} has no pairs{seen}. Each line needs a sentence, a tab and its translation."
    )


def _too_large(path: str, limit: str) -> InputError:
    return InputError(f"{path} has more than {limit}. Use a part of it, or raise --max-corpus-mb.")


def _file_lines(path: str, options: ReadOptions) -> tuple[list[str], str]:
    """A file's lines and its encoding. Its size is checked before any of it is decoded."""
    chunks, size, feeds, returns = [], 0, 0, 0
    most_lines = LINES_PER_MB * options.max_corpus_mb
    try:
        with open(path, "rb") as file:
            for chunk in unpacked(file, path):
                chunks.append(chunk)
                size += len(chunk)
                feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
                if size > options.max_corpus_mb * 1_000_000:
                    raise _too_large(path, f"{options.max_corpus_mb:,} MB of text")
                if max(feeds, returns) > most_lines:
                    raise _too_large(path, f"{most_lines:,} lines")
    except (FileNotFoundError, UnicodeEncodeError):  # or no file could have such a name
        raise InputError(f"There is no file {path!r}. Check the path.") from None
    except OSError as error:
        cause = "it is a folder; give a file in it" if os.path.isdir(path) else error.strerror
        raise InputError(f"Cannot read {path}: {cause}.") from None
    return list(split_lines(iter(chunks), path, options)), encoding_of(chunks[0], options).upper()


def _read_aligned(first: str, second: str, options: ReadOptions) -> Reading:
    both = f"The pair of files {first} and {second}"
    if options.columns and columns.pick_named(options.columns, None, 2, both) == (1, 0):
        first, second = second, first
    sources, source_encoding = _file_lines(first, options)
    targets, target_encoding = _file_lines(second, options)
    shorter = min(len(sources), len(targets))
    if any(map(normalise, sources[shorter:] + targets[shorter:])):
        raise InputError(
            f"{first} and {second} do not line up: {len(sources):,} lines against "
            f"{len(targets):,}. Each line of one must translate the same line of the other."
        )
    found = _Collector(f"{first} + {second}")
    for line, (source, target) in enumerate(zip_longest(sources, targets, fillvalue=""), 1):
        if source.strip() or target.strip():
            found.add(line, source, target)
        else:
            found.skipped["left blank"].append(line)
    notes = [f"aligned lines; the source is {source_encoding}, the target {target_encoding}."]
    if all(2 * sum("\t" in line for line in side) > len(side) for side in (sources, targets)):
        notes.append("most lines have a tab. If each file holds pairs, give one as --valid.")
    return found.finish(notes)


def _read_table(path: str, options: ReadOptions) -> Reading:
    lines, encoding = _file_lines(path, options)
    if not any(map(normalise, lines)):
        raise _no_pairs(path, [])
    table = parse(lines, path)
    found = _Collector(path)
    sample, header = list(islice(table.rows, SAMPLE_ROWS)), table.names
    detected = f"{table.kind}, {encoding}"
    if sample and table.separator:
        titles, header = columns.find_start(sample, options.columns)
        for row in sample[:titles]:
            found.skipped["above the table"].append(row.line)
        detected += f", header on line {sample[titles].line}" if header else ", no header"
        sample = sample[titles + bool(header) :]
    if not sample:
        raise _no_pairs(path, [detected])

    shapes = Counter((len(row.cells), filled(row.cells)) for row in sample if filled(row.cells) > 1)
    # On a tie the narrower shape is taken, because a stray separator makes a row wider.
    shape = min(shapes, key=lambda shape: (-shapes[shape], shape), default=(1, 1))
    if header:
        shape = len(header), filled(header)
    width = max(len(row.cells) for row in sample) if options.columns else shape[0]
    if options.columns:
        source, target = columns.pick_named(options.columns, header, width, path)
    else:
        source, target = columns.pick_text(table, sample, header, width, path)
    detected += f"; source is column {columns.label(source, header)}"
    detected += f", target is column {columns.label(target, header)}"
    notes = [detected + (f", of {width} (--columns picks others)." if width > 2 else ".")]

    rows: Iterator[Row] = chain(sample, table.rows)
    wider, joined = [], []
    for row in rows:
        if table.separator and _is_ragged(row, shape, table.separator, header is not None):
            if not (options.columns and table.separator == "\t"):
                raise _ragged(path, row, shape[1], table.separator, (source, target))
            wider.append(row.line)
        cells = row.cells + [""] * (max(source, target) + 1 - len(row.cells))
        if table.separator and row.cells == header:
            found.skipped["repeating the header"].append(row.line)
            continue
        if table.separator and "\n" in cells[source] + cells[target]:
            joined.append(row.line)
        found.add(row.line, cells[source], cells[target])
    if wider:
        notes.append(f"ignored extra fields in {_count(wider, 'row')} ({_places(wider)}).")
    if joined:
        notes.append(f"joined the lines of a cell in {_count(joined, 'row')} ({_places(joined)}).")
    padding = table.separator + " \t"
    if blank := [number for number, line in enumerate(lines, 1) if not line.strip(padding)]:
        found.skipped["left blank"] = blank
    return found.finish(notes)


def _is_ragged(row: Row, shape: tuple[int, int], separator: str, has_header: bool) -> bool:
    """Whether a separator inside a sentence may have shifted this row's cells, or the others'."""
    fields, used = shape
    if len(row.cells) == fields:
        return False
    width = filled(row.cells)
    if len(row.cells) > fields:
        return width > used
    # A short row just lacks its last cells, unless it is the only kind without a stray comma.
    return 1 < width < used and separator != "\t" and not has_header


def _ragged(path: str, row: Row, usual: int, separator: str, picked: tuple[int, int]) -> InputError:
    if separator == "\t":
        cure = (
            "Remove the tab from the sentence, or, if the extra fields are notes, give "
            f"--columns {picked[0] + 1},{picked[1] + 1}."
        )
    else:
        cure = (
            f"Put quotes around each sentence that has a {SEPARATORS[separator]}, or separate "
            "the columns with tabs."
        )
    return InputError(
        f"{path}: line {row.line} has {filled(row.cells)} fields where the others have {usual}. "
        + cure
    )
