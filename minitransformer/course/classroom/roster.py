"""Reading a class list: one id on each line, or a table with a column of ids."""

import re
from pathlib import Path

from minitransformer.data.reading.delimited import MAX_TITLE_ROWS, Row
from minitransformer.data.reading.options import DEFAULT_OPTIONS
from minitransformer.data.reading.table import read_table
from minitransformer.data.text import normalise
from minitransformer.errors import InputError

ID_COLUMN = re.compile(
    r"(student|user|sis ?(user|login)|login|net|s)? ?ids?|id ?number|student ?(number|no)"
    r"|user ?names?|logins?|e ?mails?( address)?"
)
LONE_COLUMN = re.compile(r"students?|names?")  # ids, if there is nothing else
FOLDER_NAME = re.compile(r"\w([\w.@'-]{0,98}\w)?")
KEPT_BY_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
SPOILT_NUMBER = re.compile(r"\d+\.0+|\d[.,]\d+E\+?\d+", re.IGNORECASE)


def read_roster(path: Path) -> list[str]:
    """The students' ids, each once, in the file's order."""
    rows, column = _ids_in(_rows(path), path)
    students: dict[str, str] = {}
    for line, cells in rows:
        student = cells[column] if column < len(cells) else ""
        if fault := _fault(student, students.setdefault(student.casefold(), student)):
            raise InputError(f"{path}, line {line}: {fault}")
    if not students:
        raise InputError(f"{path} lists no students. Put one id on each line.")
    return list(students.values())


def _rows(path: Path) -> list[Row]:
    try:
        table = read_table(str(path), DEFAULT_OPTIONS, lambda cells: bool(_id_columns(cells)))
    except InputError as error:  # its cure may be an option that only other commands have
        cause, _, cure = str(error).partition(". ")
        cure = "Save the roster as 'CSV UTF-8'." if "--" in cure else cure
        raise InputError(f"Cannot read the roster. {cause.rstrip('.')}. {cure}".strip()) from None
    rows = [Row(0, table.names), *table.rows] if table.names else table.rows
    rows = [Row(line, [normalise(cell) for cell in cells]) for line, cells in rows]
    return [row for row in rows if any(row.cells)]


def _id_columns(cells: list[str]) -> list[int]:
    found = [i for i, cell in enumerate(cells) if _plain(cell) == "id"]
    return found or [i for i, cell in enumerate(cells) if ID_COLUMN.fullmatch(_plain(cell))]


def _ids_in(rows: list[Row], path: Path) -> tuple[list[Row], int]:
    """The students' rows, and the column that holds the ids."""
    headers = [row for row in rows[:MAX_TITLE_ROWS] if _id_columns(row.cells)]
    if headers:
        line, names = header = max(headers, key=lambda row: sum(map(bool, row.cells)))
        rows = [row for row in rows[rows.index(header) :] if row.cells != names]
        if len(found := _id_columns(names)) > 1:
            raise InputError(
                f"{path}, line {line}: the ids could be {' or '.join(names[i] for i in found)}. "
                "Name the right column `id`, and no other."
            )
        width, column = len(names), found[0]
        # Canvas describes the assignments in rows of their own, down to "Points Possible".
        about = [i for i, row in enumerate(rows[:3]) if _plain(row.cells[0]) == "points possible"]
        rows = rows[about[0] + 1 :] if about else rows
    else:
        rows = rows[1:] if rows and LONE_COLUMN.fullmatch(_plain(rows[0].cells[0])) else rows
        width, column = 1, 0
    for line in (row.line for row in rows if any(row.cells[width:])):
        raise InputError(
            f"{path}, line {line}: there are more cells than in the header. Put quotes around a "
            "cell that holds a comma."
            if width > 1
            else f"{path}, line {line}: there are several columns. Add a header that names the "
            "one with the students' ids `id`."
        )
    return rows, column


def _plain(name: str) -> str:
    return re.sub(r'[\s_."-]+', " ", name).strip().casefold()


def _fault(student: str, first_spelling: str) -> str | None:
    if not student:
        return "this row has no id. Give it one, or remove it."
    if SPOILT_NUMBER.fullmatch(student.replace("+", "")):
        return f"a spreadsheet has turned an id into {student}. Format that column as text."
    if not FOLDER_NAME.fullmatch(student) or KEPT_BY_WINDOWS.fullmatch(student):
        return (
            f"{student[:60]!r} cannot name a student's folder. An id is up to 100 letters and "
            "digits, with . _ - @ or ' between them."
        )
    if student != first_spelling:
        return f"{student} and {first_spelling} differ only in case. Keep one of them."
    return None
