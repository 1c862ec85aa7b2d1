"""A user's file, or two aligned files, as rows of cells. Pairs and rosters both start here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from minitransformer.data.reading import delimited, records
from minitransformer.data.reading.delimited import IsHeader, Row
from minitransformer.data.reading.headers import is_header, role
from minitransformer.data.reading.lines import file_lines, too_long
from minitransformer.data.reading.options import SEPARATORS, ReadOptions
from minitransformer.errors import InputError

_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|tmx|mteval|srcset|refset)\b", re.IGNORECASE)
# Excel and Anki state their settings above the rows.
_ANKI = r"#(separator|html|tags|deck|notetype|\w+ column):([^\t;,\n]*\t*|[;,])"
_SETTINGS = re.compile(rf'((sep=[\t;,]|"sep=[\t;,]"|{_ANKI})\n)*')


@dataclass
class Table:
    name: str
    kind: str  # in words, for the notes
    rows: list[Row]
    separator: str = ""  # none in JSON, in aligned files, and with a single column
    names: list[str] | None = None  # of the columns, where the format itself gives them
    not_text: set[int] = field(default_factory=set)  # columns that the file declares as such
    languages: list[str] | None = None  # in the names of two aligned files, as in train.en


def _open(path: str, options: ReadOptions) -> tuple[str, str, str]:
    """The text, its encoding and the file's extension, after the checks that all files get."""
    lines, encoding = file_lines(path, options)
    text, suffix = "\n".join(lines), path.lower().removesuffix(".gz").rpartition(".")[2]
    if _MARKUP.match(text) or suffix in ("xml", "tmx", "sgm", "xlf", "xliff", "html"):
        raise InputError(f"{path} is XML or a web page. Export the sentences as TSV or CSV.")
    suffix = "json" if records.is_json(text, suffix) else suffix
    if suffix != "json":  # all of whose records may be on one line
        _require_short(enumerate(lines, 1), path, options)
    return text + "\n" * bool(lines), encoding, suffix


def _require_short(texts: Iterable[tuple[int, str]], path: str, options: ReadOptions) -> None:
    for line, text in texts:
        if len(text) > options.max_line_chars:
            raise too_long(path, line, options.max_line_chars)


def read_table(path: str, options: ReadOptions, is_header: IsHeader = is_header) -> Table:
    text, encoding, suffix = _open(path, options)
    if suffix == "json":
        names, rows, whole = records.json_table(text, path)
        _require_short(((row.line, cell) for row in rows for cell in row.cells), path, options)
        kind = "JSON (a line here is a record)" if whole else "JSON Lines"
        return Table(path, f"{kind}, {encoding}", rows, names=names)

    end = len(settings := _SETTINGS.match(text)[0].lower())  # type: ignore[index]
    count = settings.count("\n")
    text = "\n" * count + text[end:].removeprefix("#columns:" * bool(end)).removesuffix("\n")
    not_text = {int(number) - 1 for number in re.findall(r" column: *([0-9]{1,4})\b", settings)}
    stated = re.findall(r"(?:sep=|#separator:)(tab|semicolon|comma|[\t;,])", settings)
    separator = options.separator or (stated[0] if stated else "")
    separator = SEPARATORS.get(separator, separator) or delimited.find_separator(
        text, suffix, path, is_header
    )
    quoted, rows = _rows(text, separator or "\t", path, options)
    kind = f"{delimited.NAMES[separator]}-separated" if separator else "one column"
    kind += " with CSV quoting" * quoted + f", {encoding}"
    return Table(path, kind, rows[count:], separator, not_text=not_text)


def _rows(text: str, separator: str, path: str, options: ReadOptions) -> tuple[bool, list[Row]]:
    stated = options.quotes
    quoted = stated == "csv" if stated else delimited.has_csv_quotes(text, separator, path)
    return quoted, list(delimited.rows_of(text, separator, quoted, path))


def read_aligned(paths: tuple[str, str], options: ReadOptions) -> Table:
    """A table with one file for each column."""
    sides, encodings = [], []
    for path in paths:
        text, encoding, suffix = _open(path, options)
        lines = text.split("\n")[:-1]
        if not options.columns and _has_columns(lines, suffix):
            raise InputError(
                f"{path} has columns of its own, so it cannot be one side of the pairs. Give it "
                "alone, and any other as --valid. To take each whole line, give --columns 1,2."
            )
        if suffix in ("csv", "tsv") or options.quotes:  # a column saved from a spreadsheet
            lines = ["\t".join(row.cells) for row in _rows(text, "\t", path, options)[1][:-1]]
        sides.append(lines)
        encodings.append(encoding)
    shorter = min(map(len, sides))
    if any(line.strip() for side in sides for line in side[shorter:]):
        raise InputError(
            f"{paths[0]} and {paths[1]} do not line up: {len(sides[0]):,} lines against "
            f"{len(sides[1]):,}. Each line of one must translate the same line of the other."
        )
    rows = [Row(number, list(cells)) for number, cells in enumerate(zip(*sides, strict=False), 1)]
    parts = [
        re.split(r"[./\\]", path.removesuffix(".gz").removesuffix(".txt"))[-1] for path in paths
    ]
    kind = f"aligned lines, {' and '.join(dict.fromkeys(encodings))}"
    languages = [part if role(part) == "language" else "" for part in parts]
    return Table(" + ".join(paths), kind, rows, languages=languages)


def _has_columns(lines: list[str], suffix: str) -> bool:
    between = r'\S *\t+ *\S|[^\s"][;,]\S|"[;,]"' if suffix == "csv" else r"\S *\t+ *\S"
    return suffix == "json" or 2 * sum(bool(re.search(between, x)) for x in lines) > len(lines)
