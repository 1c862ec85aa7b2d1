"""Reading a class list: one id on each line, or a table with a column of ids."""

import csv
import re
from pathlib import Path

from minitransformer.data.reading.lines import DEFAULT_OPTIONS, split_lines, unpacked
from minitransformer.data.text import normalise
from minitransformer.errors import InputError

Rows = list[tuple[int, list[str]]]  # each with the number of its line

TITLE_LINES = 10
SEPARATORS = ",;\t"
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
    rows, column = _ids_in(_lines(path), path)
    students: dict[str, str] = {}
    for line, cells in rows:
        student = cells[column] if column < len(cells) else ""
        if fault := _fault(student, students.setdefault(student.casefold(), student)):
            raise InputError(f"{path}, line {line}: {fault}")
    if not students:
        raise InputError(f"{path} lists no students. Put one id on each line.")
    return list(students.values())


def _lines(path: Path) -> list[str]:
    try:
        with open(path, "rb") as file:
            return list(split_lines(unpacked(file, str(path)), str(path), DEFAULT_OPTIONS))
    except OSError as error:
        raise InputError(f"Cannot read the roster {path}: {error.strerror}.") from None
    except InputError as error:  # its cure may be an option that only other commands have
        cause = str(error).partition(". ")[0]
        raise InputError(f"{cause}. Save the roster as 'CSV UTF-8'.") from None


def _ids_in(lines: list[str], path: Path) -> tuple[Rows, int]:
    """The rows below the header, if there is one, and the column that holds the ids."""
    if sum(line.count('"') for line in lines) % 2:  # it would swallow the rows below it
        line = next(number for number, text in enumerate(lines, 1) if text.count('"') % 2)
        raise InputError(f"{path}, line {line}: a quotation mark is not closed.")
    tables = [_rows(lines, separator) for separator in SEPARATORS]
    headers = [
        (rows[index + 1 :], line, cells)
        for rows in tables
        for index, (line, cells) in enumerate(rows[:TITLE_LINES])
        if any(ID_COLUMN.fullmatch(_plain(cell)) for cell in cells)
    ]
    if headers:
        rows, line, cells = max(headers, key=lambda header: (len(header[2]), -header[1]))
        found = [i for i, cell in enumerate(cells) if _plain(cell) == "id"]
        found = found or [i for i, cell in enumerate(cells) if ID_COLUMN.fullmatch(_plain(cell))]
        if len(found) > 1:
            raise InputError(
                f"{path}, line {line}: the ids could be {' or '.join(cells[i] for i in found)}. "
                "Name the right column `id`, and no other."
            )
        if len(cells) > 1:
            _refuse_shifted(rows, len(cells), path)
            return [row for row in rows if row[1] != cells], found[0]
        rows = [row for row in rows if row[1] != cells]
    else:
        rows = max(tables, key=lambda rows: sum(len(cells) for _, cells in rows))
        rows = rows[1:] if rows and LONE_COLUMN.fullmatch(_plain(rows[0][1][0])) else rows
    for line, cells in rows:
        if any(cells[1:]):
            raise InputError(
                f"{path}, line {line}: there are several columns. Add a header that names the "
                "one with the students' ids `id`."
            )
    return rows, 0


def _refuse_shifted(rows: Rows, width: int, path: Path) -> None:
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: there are more cells than in the header. Put quotes "
                "around a cell that holds a comma."
            )


def _rows(lines: list[str], separator: str) -> Rows:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [normalise(cell) for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", " ", name).strip().casefold()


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
