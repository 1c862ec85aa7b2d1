"""Where a table's pairs are: below which titles and header, and in which two columns."""

import re
from collections import Counter
from collections.abc import Sequence

from minitransformer.data.reading.delimited import MAX_TITLE_ROWS, Row, narrowed
from minitransformer.data.reading.headers import is_header, is_sure, role
from minitransformer.data.reading.table import Table
from minitransformer.data.text import normalise
from minitransformer.errors import InputError

SAMPLE_ROWS = 1000  # from all over the file

Columns = tuple[int, int]  # of the source and the target, counted from 0


def key(name: str) -> str:
    return normalise(name).casefold()


def is_place(name: str) -> bool:
    return re.fullmatch(r"\s*-?[0-9]{1,9}\s*", name) is not None


def label(column: int, header: Sequence[str]) -> str:
    name = normalise(header[column])[:40] if column < len(header) else ""
    return f"{column + 1} ({name})" if name else f"{column + 1}"


def sample_of(rows: list[Row]) -> list[list[str]]:
    return [row.cells for row in rows[:: len(rows) // SAMPLE_ROWS + 1]]


def find_start(rows: list[Row], stated: str | None, names: Sequence[str]) -> tuple[int, list[str]]:
    """How many of the first rows are titles, and the header after them if there is one."""
    top = rows[: MAX_TITLE_ROWS + 1]
    first = next((i for i, row in enumerate(top) if sum(map(bool, map(key, row.cells))) > 1), 0)
    wanted = {key(name) for name in names if name and not is_place(name)}
    for i, row in enumerate(top[first:] if stated != "no" else [], first):
        if wanted and wanted <= set(map(key, row.cells)):
            return i, row.cells
        # Below a title of several cells (`Week 3, animals`) more proof is needed, since `he, el`
        # may be two words: whole names of languages, or a blank line above and none below.
        spelled_out = sum(len(cell) > 3 and role(cell) == "language" for cell in row.cells) > 1
        set_off = 0 < i < len(top) - 1 and top[i - 1].line + 1 < row.line == top[i + 1].line - 1
        below = sample_of(rows[i + 1 :])
        alike = sum(
            other[0] == row.cells[0] and other != row.cells for other in below
        )  # eng, dog, deu, Hund
        recurs = len(row.cells) > 2 and role(row.cells[0]) and 2 * alike > len(below)
        if (i == first or spelled_out or set_off) and not recurs and is_header(row.cells, below):
            return i, row.cells
    above, *numbers = (row.cells[0].strip() for row in rows[first:])
    numbered = len(numbers) > 1 and all(map(str.isdigit, numbers)) and not above.isdigit()
    has_header = stated == "yes" if stated else numbered and len(rows[first].cells) > 2
    return first, rows[first].cells if has_header else []


def pick_named(columns: str, header: list[str], width: int, name: str) -> Columns:
    """The two columns that --columns asks for."""
    keys = [key(cell) for cell in header]
    picked = []
    for wanted in columns.split(","):
        if is_place(wanted) and 1 <= int(wanted) <= width:
            picked.append(int(wanted) - 1)
        elif keys.count(key(wanted)) == 1:
            picked.append(keys.index(key(wanted)))
        else:
            how_many = "more than one" if key(wanted) in keys else "no"
            choices = ", ".join(label(column, header) for column in range(min(width, 20)))
            raise InputError(
                f"{name} has {how_many} column {wanted.strip()!r}. --columns can pick from: "
                f"{choices}."
            )
    if picked[0] == picked[1]:
        raise InputError(f"--columns {columns} picks the same column of {name} twice.")
    return picked[0], picked[1]


def pick_text(table: Table, sample: list[list[str]], header: list[str], width: int) -> Columns:
    """The two columns that hold sentences. The header's names win over what the cells look like."""
    values = [
        [x for row in sample if c < len(row) and (x := row[c].strip()[:99])] for c in range(width)
    ]
    roles = [role(cell) for cell in header] + [""] * width

    def mostly(pattern: str, c: int) -> bool:
        return 3 * sum(bool(re.fullmatch(pattern, x)) for x in values[c]) > 2 * len(values[c])

    def is_code(c: int) -> bool:
        """Such as s001 or a date. Right after the first text, it may be that text's target."""
        return mostly(r"(?=\S*\d)\S+|[\d\s.,:/+-]+", c) and (c != 1 or is_code(0))

    def is_label(c: int) -> bool:
        """A few words over and over, or credits that all begin alike."""
        starts = Counter(cell[:20] for cell in values[c])
        alike = 3 * max(starts.values(), default=0) > 2 * len(values[c])
        return len(values[c]) > 2 and (alike or len(starts) <= len(values[c]) // 20)

    for c in (c for c, name in enumerate(header) if key(name) in ("id", "no")):
        if mostly(r"\S*\d\S*", c) or roles.count("language") != 2:  # else Indonesian or Norwegian
            roles[c] = "extra"
    for c in (c for c, name in enumerate(header) if not is_sure(name)):  # `to` is also Tongan
        if roles.count("language") != 2 and mostly(r"\S*\d\S*", c):
            roles[c] = "extra"
    sides = roles.count("source") == roles.count("target") == 1
    sides &= "text" not in roles or "target" in map(key, header)  # else `source` may be a credit
    stated = [r == "language" or sides and r in ("source", "target") for r in roles]

    left = narrowed(
        list(range(width)),
        2,
        lambda c: c not in table.not_text and roles[c] != "extra",
        lambda c: stated[c] and sides or values[c],
        lambda c: stated[c] or not mostly(r"[#+-]?\d*[.,]?\d*[.)]?", c),
        lambda c: stated[c] or not is_code(c),
        lambda c: stated[c] or not is_label(c),
        lambda c: roles[c] == "language",
        lambda c: stated[c],
        lambda c: roles[c],
        lambda c: header or c < 2 or 4 * len(values[c]) > 3 * len(sample),  # optional notes
    )
    if len(left) < 2 or [roles[c] for c in left].count("extra") == len(left) - 1:
        raise InputError(
            f"{table.name} has no second column of sentences. If the translations are in another "
            "file, give the two files, source first; otherwise pick two columns with --columns."
        )
    if len(left) > 2:
        shown = [normalise(values[c][0]) if values[c] else "" for c in range(width)]
        choices = ", ".join(label(c, header or shown) for c in left[:20])
        cure = f"Pick the source and the target, as with --columns {left[0] + 1},{left[1] + 1}"
        if table.names and (len(sample) == 1 or re.search(r"\b\d+\.|\.\d+\b", " ".join(header))):
            cure = "If a record holds several pairs, write a record for each; else give --columns"
        raise InputError(f"{table.name} has more than two columns of text: {choices}. {cure}.")
    source, target = left[:: -1 if [roles[c] for c in left] == ["target", "source"] else 1]
    return source, target
