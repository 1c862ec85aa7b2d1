"""Text that is separated by tabs, semicolons or commas: by which, and whether quotes wrap cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from minitransformer.data.reading.options import SEPARATORS
from minitransformer.errors import InputError
from minitransformer.progress import tracked

MAX_TITLE_ROWS = 10
NAMES = {separator: name for name, separator in SEPARATORS.items()}

T = TypeVar("T")
IsHeader = Callable[[list[str]], bool]


class Row(NamedTuple):
    line: int  # where it starts in the file, from 1
    cells: list[str]


def _wrapped(separators: str) -> re.Pattern[str]:
    """A cell in quotes, with those inside it doubled."""
    return re.compile(rf'(?<![^{separators}\n]) *("[^"]*(?:""[^"]*)*") *(?![^{separators}\n])')


def _misfits(text: str, separator: str) -> int:
    """How many lines do not have the usual number of columns."""
    widths = Counter(line.count(separator) for line in text.split("\n") if line.strip(" "))
    return widths.total() - max((n for width, n in widths.items() if width), default=0)


def find_separator(text: str, suffix: str, name: str, is_header: IsHeader) -> str:
    """What the name or the header states, else the only one that fits. "" means one column."""
    if suffix == "tsv" and "\t" in text:
        return "\t"
    outside = _wrapped("\t;,").sub("…", text)
    lines = [line.strip() for line in outside.split("\n") if line.strip()]
    having = {s: found for s in NAMES if (found := [line for line in lines if s in line])}
    titles = {s: min(lines.index(x[0]), MAX_TITLE_ROWS, len(x) + 1) for s, x in having.items()}
    headed = [s for s in having if is_header(having[s][0].split(s))]
    left = [s for s in having if 2 * len(having[s]) > len(lines) - titles[s]] or headed
    misfits = {s: _misfits(outside, s) for s in left}
    tight = {s: sum(bool(re.search(f"{s}(?! )", line)) for line in having[s]) for s in left}
    prose = [s for s in left if s != "\t" and 2 * tight[s] <= len(having[s])]

    def is_punctuation(s: str) -> bool:
        """If it also makes a perfect table, so must another, and it must stand between words."""
        between_words = {line for line in having[s] if re.search(rf"\w\w{s} \w\w", line)}
        tied = list(misfits.values()).count(0) > 1
        return s in prose and (misfits[s] > 0 or tied and len(between_words) > 1)

    def fits(s: str, odd_rows: int) -> bool:
        return misfits[s] <= min(map(misfits.__getitem__, left)) + odd_rows

    left = narrowed(
        left,
        1,
        lambda s: s in headed and fits(s, 0),
        lambda s: s == "\t" and suffix != "csv",
        lambda s: not is_punctuation(s),
    )
    # One odd row decides nothing. A .csv has commas rather than tabs, if they fit as well.
    left = narrowed(left, 1, lambda s: fits(s, 1))
    left = narrowed(left, 1, lambda s: s != "\t" or "," not in left or misfits[","] > misfits[s])
    if not left or suffix != "csv" and set(left) <= set(prose) - set(headed):
        return ""
    if len(left) > 1:
        choices = (f"--separator {NAMES[s]} gives {having[s][0].split(s)!r:.99}" for s in left)
        raise InputError(f"{name} can be divided in several ways. {'; '.join(choices)}.")
    return left[0]


def narrowed(choices: list[T], fewest: int, *tests: Callable[[T], object]) -> list[T]:
    """Each test in turn narrows the choices, but only if it leaves enough of them."""
    for test in tests:
        if len(choices) > fewest and len(kept := list(filter(test, choices))) >= fewest:
            choices = kept
    return choices


def has_csv_quotes(text: str, separator: str, name: str) -> bool:
    """Whether quotation marks wrap cells, as a spreadsheet writes them, or belong to the text."""
    if '"' not in text:
        return False
    pattern = _wrapped(separator)
    wrapped = [cell[1:-1] for cell in pattern.findall(text)]
    if separator != "\t":  # they wrap, unless none does and some cell begins with a quotation
        return bool(wrapped) or not re.search(rf'(?m)(^|{separator}) *"[^"\n]*"', text)
    if not wrapped:
        return False

    # With tabs both are common, so the cells vote. A writer wraps those that need it, and by
    # habit perhaps those with a comma, or all. It never leaves a quote in a bare cell.
    below_names = re.sub(r"\A[\w\t]+\n", "", pattern.sub("", text))
    bare = [cell for cell in re.split("[\t\n]", below_names) if cell.strip("0123456789.- ")]
    wraps_all = len(wrapped) >= 5 * len(bare)
    wraps_commas = sum("," in cell for cell in wrapped) > 2 * sum("," in cell for cell in bare)
    votes = Counter(
        wraps_all or wraps_commas and "," in cell or bool(re.search('["\n\r]', cell))
        for cell in wrapped
        if "\t" not in cell  # that may as well be a quotation which spans two cells
    )
    votes[False] += sum('"' in cell for cell in bare)
    if votes[True] > 2 * votes[False] or votes[False] > 2 * votes[True]:
        return votes[True] > votes[False]
    fits = [not _misfits(reading, "\t") for reading in (text, pattern.sub("q", text))]
    if fits[0] != fits[1]:
        return fits[1]
    cell = next(pattern.finditer(text))
    line, as_csv = text.count("\n", 0, cell.start()) + 1, wrapped[0].replace('""', '"')
    raise InputError(
        f"{name}, line {line}: the quotation marks may wrap cells, or belong to the text. "
        f"--quotes csv gives {as_csv!r:.100}; --quotes text keeps {cell[1]!r:.100}."
    )


def rows_of(text: str, separator: str, quoted: bool, name: str) -> Iterator[Row]:
    if quoted:  # the csv module allows no space around a cell's quotes
        text = _wrapped(separator).sub(r"\1", text).replace("\r", " ")
    lines = tracked(text.split("\n"), "Reading")
    if not quoted:
        yield from (Row(number, line.split(separator)) for number, line in enumerate(lines, 1))
        return
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    ended, end = (line + "\n" for line in lines), 0
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield Row(end + 1, cells)
            end = reader.line_num
    except csv.Error:
        raise InputError(
            f"{name}, line {end + 1}: a quoted cell is not closed, or text follows its closing "
            'quote. Wrap the whole cell in quotes and double those inside ("""Hi,"" I said."), '
            "or give --quotes text if no cell is wrapped."
        ) from None
