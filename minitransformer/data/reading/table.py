"""Lines to rows of cells: JSON Lines, and text separated by tabs, semicolons or commas."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from minitransformer.errors import InputError

SAMPLE_ROWS = 1000  # detection looks at this many
MAX_TITLE_ROWS = 10
MAX_COLUMNS = 100  # of JSON records
SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma"}  # the least likely in prose first

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_WRAPPED_CELL = re.compile(rf"(?<![^\t;, \n]){_QUOTED}(?= *(?:[\t;,\n]|$))")
_ANKI_SETTING = re.compile(r"#(separator|html|tags|columns|deck|notetype|\w+ column):(.*)")
_EXCEL_SETTING = re.compile(r'"?sep=([\t;,])"?')


class Row(NamedTuple):
    line: int  # where it starts in the file, from 1
    cells: list[str]


@dataclass
class Table:
    rows: Iterator[Row]  # without the blank ones
    kind: str  # in words, for the notes
    separator: str = ""  # none in JSON
    names: list[str] | None = None  # of the columns, where the format itself gives them
    not_text: set[int] = field(default_factory=set)  # columns that the file declares as such


def parse(lines: list[str], name: str) -> Table:
    """`lines` has at least one that is not blank."""
    first = next(line for line in lines if line.strip()).strip()
    suffix = name.lower().removesuffix(".gz").rpartition(".")[2]
    if first[0] == "[" and (records := _array_records("\n".join(lines))):
        return replace(_json_table(records, name), kind="a JSON array (a line here is a record)")
    if suffix in ("jsonl", "ndjson", "json") or _is_record(first):
        return _json_table(lines, name)
    if first.startswith(("<?xml", "<!DOCTYPE", "<html")):
        raise InputError(f"{name} is XML or a web page. Export the pairs as TSV or CSV.")

    # Anki and Excel put settings above the rows. They are blanked, so line numbers stay right.
    lines, declared, not_text = list(lines), None, set()
    for i, line in enumerate(lines):
        if excel := _EXCEL_SETTING.fullmatch(line):
            declared = excel[1]
        elif anki := _ANKI_SETTING.fullmatch(line):
            if anki[1].endswith(" column") and re.fullmatch("[0-9]{1,4}", anki[2].strip()):
                not_text.add(int(anki[2]) - 1)
        else:
            break
        lines[i] = ""
    separator = declared or _separator(lines, name, suffix)
    quoted = _has_csv_quotes(lines, separator)
    rows = _quoted_rows(lines, separator, name) if quoted else _plain_rows(lines, separator)
    kind = f"{SEPARATORS[separator]}-separated" + (" with CSV quoting" if quoted else "")
    return Table((row for row in rows if filled(row.cells)), kind, separator, None, not_text)


def filled(cells: list[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _separator(lines: list[str], name: str, suffix: str) -> str:
    """A tab if most lines have one, titles apart; otherwise a semicolon or a comma."""
    sample = list(islice((line for line in lines if line.strip()), SAMPLE_ROWS))
    outside_quotes = _WRAPPED_CELL.sub("q", "\n".join(sample)).split("\n")
    tight = {}  # for each candidate, the number of lines in which it has no space after it
    for separator in SEPARATORS:
        if separator == "\t" and suffix != "csv":
            divides = ["\t" in line.strip() for line in sample]  # quotes may be just text
        else:
            divides = [separator in line.strip() for line in outside_quotes]
        if not any(divides):
            continue
        titles = min(divides.index(True), MAX_TITLE_ROWS, sum(divides) + 1)
        most = 2 * sum(divides) > len(divides) - titles
        if separator == "\t":
            if most or suffix == "tsv":
                return separator
        elif most:
            count = sum(bool(re.search(rf"{separator}(\S|$)", line)) for line in outside_quotes)
            if suffix == "csv" or 2 * count > sum(divides):  # in prose a space follows each comma
                tight[separator] = count
    if tight:
        return max(tight, key=tight.__getitem__)
    raise InputError(
        f"{name} has no second column: most lines have no tab, semicolon or comma between a "
        "sentence and its translation. If the translations are in another file, give the two "
        "files, source first (a tuple in Python). If this is CSV with a space after each "
        "separator, end its name in .csv."
    )


def _has_csv_quotes(lines: list[str], separator: str) -> bool:
    """Whether quotation marks wrap cells, as a spreadsheet writes them, or belong to the text."""
    if not any('"' in line for line in lines):
        return False
    if separator != "\t":
        # They wrap cells, unless none is wrapped and some just begin with a quotation.
        wrapped = re.compile(rf"(?m)(^|{separator}) *{_QUOTED} *({separator}|$)")
        begins = re.compile(rf'(^|{separator}) *"[^"]*" *[^" {separator}]')
        return not any(map(begins.search, lines)) or bool(wrapped.search("\n".join(lines)))

    # With tabs they are text, unless the whole file is as a CSV writer would have made it.
    needed = False  # some cell could not have been written without them
    all_wrapped = just_commas_wrapped = True
    try:
        for index, (start, end, cells) in enumerate(_csv_records(lines, separator)):
            raw = "\n".join(lines[start:end])
            for cell in filter(str.strip, cells):
                wrapped_here = '"' + cell.replace('"', '""') + '"' in raw.replace("\r", " ")
                if '"' in cell and not wrapped_here or "\n" in cell and "\t" in cell:
                    return False
                needed = needed or '"' in cell or "\n" in cell or "\t" in cell
                if index or len(lines) == 1:  # a header may be written differently
                    all_wrapped &= wrapped_here or cell.isdigit()
                just_commas_wrapped &= wrapped_here == ("," in cell)
    except csv.Error:
        return False
    return needed or all_wrapped or just_commas_wrapped


def _plain_rows(lines: list[str], separator: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        yield Row(number, line.split(separator))


def _csv_records(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The cells of each record, after the range of lines that it takes up."""
    longest = max(map(len, lines))
    if longest >= csv.field_size_limit():
        csv.field_size_limit(longest + 1)  # only after --max-line-chars was raised
    ended = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
    if separator != "\t":  # the csv module allows spaces before a quoted cell, but not after it
        padded = re.compile(rf"((?:^|{separator}) *{_QUOTED}) *(?={separator}|$)")
        ended = (padded.sub(r"\1", line) if '" ' in line else line for line in ended)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    start = 0
    for cells in reader:
        yield start, reader.line_num, cells
        start = reader.line_num


def _quoted_rows(lines: list[str], separator: str, name: str) -> Iterator[Row]:
    end = 0
    try:
        for start, end, cells in _csv_records(lines, separator):  # noqa: B007
            yield Row(start + 1, cells)
    except csv.Error:
        raise InputError(
            f"{name}, line {end + 1}: a quoted cell is not closed, or text follows its closing "
            'quote. Wrap the whole cell in quotes and double those inside ("""Hi,"" I said."), '
            "or separate the columns with tabs."
        ) from None


def _is_record(line: str) -> bool:
    try:
        return line[0] in "{[" and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False


def _array_records(text: str) -> list[str]:
    """A JSON array of records, rewritten with one on each line. Nothing if it is not one."""
    try:
        items = json.loads(text, strict=False)
        if all(isinstance(item, dict | list) for item in items):
            return [json.dumps(item) for item in items]
    except (ValueError, RecursionError):
        pass
    return []


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """`{"translation": {"en": "Hi"}}` gives `("translation", "en"), "Hi"`."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, value if isinstance(value, str) else ""


def _json_records(lines: list[str], name: str) -> Iterator[tuple[int, dict[tuple[str, ...], str]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = json.loads(line, parse_int=str, parse_float=str, strict=False)
                record = dict(_leaves(value))
            except (ValueError, RecursionError):
                value = None
            if not isinstance(value, dict | list):
                raise InputError(
                    f"{name}, line {number}: not a JSON Lines record. Put one whole object on "
                    'each line, such as {"en": "Hello.", "de": "Hallo."}.'
                )
            yield number, record


def _json_table(lines: list[str], name: str) -> Table:
    """Columns are found by key, so the order of keys may change from record to record."""
    sample = islice(_json_records(lines, name), SAMPLE_ROWS)
    layouts = Counter(tuple(record) for _, record in sample)
    # The fullest and commonest layout gives the order: a record that lacks a key cannot.
    ranked = sorted(layouts, key=lambda layout: (-len(layout), -layouts[layout]))
    paths = list(dict.fromkeys(path for layout in ranked for path in layout))[:MAX_COLUMNS]
    last_keys = [path[-1] for path in paths]
    names = [path[-1] if last_keys.count(path[-1]) == 1 else ".".join(path) for path in paths]
    rows = (
        Row(number, [record.get(path, "") for path in paths])
        for number, record in _json_records(lines, name)
    )
    return Table(rows, "JSON Lines", names=names)
