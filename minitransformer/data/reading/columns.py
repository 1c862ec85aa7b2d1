"""Where a table's pairs are: below which titles and header, and in which two columns."""

import re

from minitransformer.data.reading.headers import is_header, role
from minitransformer.data.reading.table import MAX_TITLE_ROWS, Row, Table
from minitransformer.data.text import normalise
from minitransformer.errors import InputError

_NUMBER = re.compile(r"[\d\s.,:/#)+-]*")  # also a date, or nothing


def _key(name: str) -> str:
    return normalise(name).casefold()


def _used(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def find_start(sample: list[Row], columns: str | None) -> tuple[int, list[str] | None]:
    """How many of the first rows are titles, and the header after them if there is one."""
    wanted = {_key(name) for name in (columns or "").split(",") if name and not _is_place(name)}
    top = sample[: MAX_TITLE_ROWS + 1]
    first = next((i for i, row in enumerate(top) if _used(row) > 1), 0)
    for i, row in enumerate(top[first:], first):
        if wanted and wanted <= set(map(_key, row.cells)):
            return i, row.cells
        # Below a title of several cells (`Week 3, animals`) more proof is needed, since `he, el`
        # may be two words: whole names of languages, or a blank line above and none below.
        spelled_out = sum(len(cell) > 3 and role(cell) == "language" for cell in row.cells) > 1
        set_off = 0 < i < len(top) - 1 and top[i - 1].line + 1 < row.line == top[i + 1].line - 1
        below = sample[i + 1].cells if i + 1 < len(sample) else []
        recurs = any(a == b and role(a) for a, b in zip(row.cells, below, strict=False))  # eng, deu
        if (i == first or spelled_out or set_off) and is_header(row.cells) and not recurs:
            return i, row.cells
    if _heads_numbers(sample[first:]):
        return first, sample[first].cells
    return first, None


def _heads_numbers(rows: list[Row]) -> bool:
    """Whether the first row has a name, or a gap, above a first column of numbers."""
    top, *below = (row.cells[0].strip() for row in rows)
    numbered = len(below) > 1 and all(cell.isdigit() for cell in below)
    return numbered and len(rows[0].cells) > 2 and not top.isdigit()


def _is_place(name: str) -> bool:
    return re.fullmatch(r"\s*-?[0-9]{1,9}\s*", name) is not None


def label(column: int, header: list[str] | None) -> str:
    name = normalise(header[column])[:40] if header and column < len(header) else ""
    return f"{column + 1} ({name})" if name else f"{column + 1}"


def pick_named(columns: str, header: list[str] | None, width: int, name: str) -> tuple[int, int]:
    """The two columns that --columns asks for, counted from 0."""
    keys = [_key(cell) for cell in header or []]
    picked = []
    for wanted in columns.split(","):
        if _is_place(wanted) and 1 <= int(wanted) <= width:
            picked.append(int(wanted) - 1)
        elif keys.count(_key(wanted)) == 1:
            picked.append(keys.index(_key(wanted)))
        else:
            how_many = "more than one" if _key(wanted) in keys else "no"
            choices = ", ".join(label(column, header) for column in range(min(width, 20)))
            raise InputError(
                f"{name} has {how_many} column {wanted.strip()!r}. --columns can pick from: "
                f"{choices}."
            )
    if picked[0] == picked[1]:
        raise InputError(f"--columns {columns} picks the same column of {name} twice.")
    return picked[0], picked[1]


def pick_text(
    table: Table, sample: list[Row], header: list[str] | None, width: int, name: str
) -> tuple[int, int]:
    """The two columns that hold sentences, counted from 0."""
    values: list[list[str]] = [[] for _ in range(width)]
    for row in sample:
        for column, cell in zip(values, row.cells, strict=False):
            if cell.strip():
                column.append(cell.strip())
    roles = [role(cell) for cell in header or []] + [""] * width

    def is_label(column: int) -> bool:
        """Codes such as s001, a few words over and over, or credits that all begin alike."""
        cells = values[column]
        is_code = all(" " not in cell and re.search("[0-9]", cell) for cell in cells)
        repeats = len(set(cells)) <= max(1, len(cells) // 20)
        begin_alike = all(len(cell) >= 20 and cell[:20] == cells[0][:20] for cell in cells)
        return is_code or len(cells) > 2 and (repeats or begin_alike)

    # Each test narrows the choice, but only if that leaves two columns.
    left = list(range(width))
    for keeps in (
        lambda column: column not in table.not_text and roles[column] != "extra",
        lambda column: bool(values[column]),
        lambda column: not all(map(_NUMBER.fullmatch, values[column])),
        lambda column: not is_label(column),
        lambda column: roles[column] != "",
        lambda column: roles[column] == "language",
    ):
        if len(kept := list(filter(keeps, left))) >= 2:
            left = kept
    if len(left) < 2 or [roles[column] for column in left].count("extra") == len(left) - 1:
        raise InputError(
            f"{name} has no second column of sentences. If the translations are in another file, "
            "give the two files, source first; otherwise pick two columns with --columns."
        )
    if len(left) > 2 and header:
        choices = ", ".join(label(column, header) for column in left[:20])
        raise InputError(
            f"{name} has more than two columns of text: {choices}. Pick the source and the "
            f"target, for example with --columns {left[0] + 1},{left[1] + 1}."
        )
    source, target = left[:2]
    if (roles[source], roles[target]) == ("target", "source"):
        return target, source
    return source, target
