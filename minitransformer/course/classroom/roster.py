"""A class list: one id on each line, a table, or the gradebook that an LMS exports."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from minitransformer.data.reading.delimited import MAX_TITLE_ROWS, Row
from minitransformer.data.reading.options import DEFAULT_OPTIONS
from minitransformer.data.reading.table import read_table
from minitransformer.data.text import normalise
from minitransformer.errors import InputError
from minitransformer.files import write_whole, writing

KEPT = "kept_roster.json"  # in the course folder
ID_COLUMN = re.compile(
    r"(student|user|sis ?(user|login)|login|net|s)? ?ids?|id ?number|student ?(number|no)"
    r"|user ?names?|logins?|e ?mails?( address)?"
)
FIRST_NAME = re.compile(r"(first|given) ?names?|forename|vorname|prénom|nombre")
LAST_NAME = re.compile(r"(last|family) ?name|surname|nachname|nom( de famille)?|apellido\S*")
WHOLE_NAME = re.compile(r"students?|(full |student )?names?")
ABOUT_A_STUDENT = re.compile(r"section|last access|availability")
LONE_COLUMN = re.compile(r"students?|names?")  # ids, if there is nothing else
FOLDER_NAME = re.compile(r"\w([\w.@'-]{0,98}\w)?")
KEPT_BY_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
SPOILT_NUMBER = re.compile(r"\d+\.0+|\d[.,]\d+E\+?\d+", re.IGNORECASE)
FORMULA = re.compile(r"'*[=+@-]")  # in a spreadsheet, one more apostrophe makes it text


class Student(NamedTuple):
    id: str
    name: str  # empty if the roster has no names
    cells: dict[str, str]  # by column

    @property
    def ids(self) -> set[str]:
        """Whatever any column calls this student, in lower case."""
        others = [cell for name, cell in self.cells.items() if ID_COLUMN.fullmatch(_plain(name))]
        return {cell.casefold() for cell in [self.id, *others] if cell}


class Roster(NamedTuple):
    id_column: str
    from_canvas: bool
    columns: list[str]
    rows: list[dict[str, str]]

    @property
    def students(self) -> list[Student]:
        return [Student(row[self.id_column], _name_in(row), row) for row in self.rows]

    @property
    def identity(self) -> list[str]:
        """The columns that say who a student is. A site puts its marks after them."""
        kinds = ID_COLUMN, FIRST_NAME, LAST_NAME, WHOLE_NAME, ABOUT_A_STUDENT
        last = max(
            i
            for i, name in enumerate(self.columns)
            if name == self.id_column or any(kind.fullmatch(_plain(name)) for kind in kinds)
        )
        return self.columns[: last + 1]


def read_students(path: Path, id_column: str | None = None) -> list[Student]:
    """Each student once, in the file's order."""
    return read_class(path, id_column).students


def read_class(path: Path, id_column: str | None = None, usual: str = "") -> Roster:
    """`usual` is the column to take if there is a choice, and `id_column` does not make it."""
    columns, rows = _table(path, id_column or usual)
    # Canvas describes the assignments in rows of their own, down to "Points Possible".
    about = [i for i, row in enumerate(rows[:3]) if "points possible" in map(_plain, row.cells)]
    sis = {"sis user id", "sis login id"} & set(map(_plain, columns))
    if len(sis) == 2:  # neither was renamed, so an `id` is not the user's
        columns = ["ID" if name.lower() == "id" else name for name in columns]
    canvas = "ID" in columns and bool(about or sis)
    by_line = {
        line: row
        for line, cells in rows[about[0] + 1 if about else 0 :]
        if not _is_pretend(row := _by_column(columns, cells), bool(about or sis))
    }
    if not by_line:
        raise InputError(f"{path} lists no students. Put one id on each line.")
    column = _id_column(path, list(by_line.values()), canvas, id_column, usual)
    students: dict[str, dict[str, str]] = {}
    for line, row in by_line.items():
        first = students.setdefault(row[column].casefold(), row)
        if fault := _fault(row[column], first[column]):
            raise InputError(f"{path}, line {line}: {fault}")
        if id_column and row != first:
            raise InputError(f"{path}, line {line}: another row has the {column} {row[column]}.")
    return Roster(column, canvas, list(dict.fromkeys(columns)), list(students.values()))


def course_roster(folder: Path, path: Path | None = None, id_column: str | None = None) -> Roster:
    """The roster at `path`, if it names students as this course does, or else the one it keeps."""
    kept = _kept(folder)
    if path is None:
        if kept is None or id_column:
            cause = "--id-column needs a roster" if kept else f"{folder} keeps no roster"
            raise InputError(f"{cause}. Give one with --roster FILE.")
        return kept
    roster = read_class(path, id_column, kept.id_column if kept else "")
    # Personal problems are drawn by id, so a student's id must never change.
    before = {place.name for place in folder.glob("personal/*/*") if place.is_dir()}
    old = {id.casefold(): Student(id, "", {}) for id in before}
    old |= {student.id.casefold(): student for student in kept.students} if kept else {}
    listed = {student.id.casefold() for student in roster.students}
    for student in roster.students:
        if same := old.get(student.id.casefold()):
            student.cells[roster.id_column] = same.id  # as it was first spelled
            continue
        for id in sorted(old.keys() - listed):
            if id in student.ids or student.id.casefold() in old[id].ids:
                raise InputError(
                    f"{folder} knows {student.id} as {old[id].id}, and personal problems are drawn "
                    "by id. Give --id-column the column that it was made with, or use a new folder."
                )
    if kept and not listed & old.keys() and roster.id_column not in ("id", kept.id_column):
        raise InputError(
            f"{folder} knows students by {kept.id_column}, not by {roster.id_column}, and "
            "personal problems are drawn by id. Use that column, or a new folder."
        )
    return roster


def keep_roster(folder: Path, path: Path, id_column: str | None = None) -> tuple[Path, bool]:
    """Add a roster's students to those that the folder keeps. Say where, and whether it changed."""
    new, kept = course_roster(folder, path, id_column), _kept(folder)
    # The fuller layout wins, since a late student may come as a bare id.
    layout = max(filter(None, [new, kept]), key=lambda roster: len(roster.identity))
    rows: dict[str, dict[str, str]] = {}
    for student in [*(kept.students if kept else []), *new.students]:
        cells = rows.get(student.id, {}) | student.cells | {layout.id_column: student.id}
        rows[student.id] = {name: cells.get(name, "") for name in layout.identity}
    merged = layout._replace(rows=list(rows.values()))
    if merged != kept:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / KEPT, json.dumps(merged._asdict(), indent=1, ensure_ascii=False))
    return folder / KEPT, merged != kept


def _kept(folder: Path) -> Roster | None:
    path = folder / KEPT
    if not path.exists():
        return None
    try:
        roster = Roster(**json.loads(path.read_bytes()))
        is_whole = all(set(roster.identity) <= row.keys() for row in roster.rows)
        if is_whole and all(FOLDER_NAME.fullmatch(student.id) for student in roster.students):
            return roster
    except (ValueError, TypeError, LookupError, AttributeError):
        pass
    raise InputError(f"{path} is not a roster that minitransformer kept. Mend it, or move it away.")


def _table(path: Path, id_column: str) -> tuple[list[str], list[Row]]:
    """The columns' names, and the rows below them."""

    def is_header(cells: list[str]) -> bool:
        names = filter(None, map(_plain, cells))
        return any(name == _plain(id_column) or ID_COLUMN.fullmatch(name) for name in names)

    try:
        table = read_table(str(path), DEFAULT_OPTIONS, is_header)
    except InputError as error:  # its cure may be an option that only other commands have
        cause, _, cure = str(error).partition(". ")
        cure = "Save the roster as 'CSV UTF-8'." if "--" in cure else cure
        raise InputError(f"Cannot read the roster. {cause.rstrip('.')}. {cure}".strip()) from None
    rows = [Row(0, table.names), *table.rows] if table.names else table.rows
    rows = [Row(line, [_as_typed(normalise(cell)) for cell in cells]) for line, cells in rows]
    rows = [row for row in rows if any(row.cells)]
    if headers := [row for row in rows[:MAX_TITLE_ROWS] if is_header(row.cells)]:
        header = max(headers, key=lambda row: sum(map(bool, row.cells)))
        columns = header.cells
        rows = [row for row in rows[rows.index(header) :] if row.cells != columns]
    else:
        rows = rows[1:] if rows and LONE_COLUMN.fullmatch(_plain(rows[0].cells[0])) else rows
        columns = ["id"]
    for line in (row.line for row in rows if any(row.cells[len(columns) :])):
        raise InputError(
            f"{path}, line {line}: there are more cells than in the header. Put quotes around a "
            "cell that holds a comma."
            if len(columns) > 1
            else f"{path}, line {line}: there are several columns. Add a header that names the "
            "one with the students' ids `id`, or give its name with --id-column NAME."
        )
    ids = [_plain(name) for name in columns if is_header([name])]
    for name in (name for name in ids if ids.count(name) > 1):
        raise InputError(f"{path} has two columns named {name}. Rename one of them.")
    return columns, rows


def _id_column(
    path: Path, rows: list[dict[str, str]], canvas: bool, given: str | None, usual: str
) -> str:
    columns = {_plain(name): name for name in rows[0]}
    found = [name for plain, name in columns.items() if ID_COLUMN.fullmatch(plain)]
    filled = [name for name in found if any(row[name] for row in rows)] or found
    if given and _plain(given) in columns:
        return columns[_plain(given)]
    if not given and usual in filter(None, columns.values()):
        return usual
    if not given and "id" in columns and not canvas:
        return columns["id"]
    if not given and len(filled) == 1 and not (canvas and filled == ["ID"]):
        return filled[0]

    def described(name: str) -> str:
        cells = [row[name] for row in rows if row[name]]
        own = ", Canvas's own number" * (canvas and name == "ID")
        gaps = f", empty for {len(rows) - len(cells)}" * (len(cells) < len(rows))
        return f'"{name}" (such as {cells[0] if cells else "nothing"}{own}{gaps})'

    cause = f'there is no column "{given}". The' if given else "the"
    raise InputError(
        f"{path}: {cause} ids could be {' or '.join(map(described, filled))}. Choose with "
        "--id-column NAME. Take one that students know, since they will type it."
    )


def _by_column(columns: list[str], cells: list[str]) -> dict[str, str]:
    return {name: cells[i] if i < len(cells) else "" for i, name in enumerate(columns)}


def _name_in(row: dict[str, str]) -> str:
    first, last, whole = (
        next((cell for name, cell in row.items() if kind.fullmatch(_plain(name))), "")
        for kind in (FIRST_NAME, LAST_NAME, WHOLE_NAME)
    )
    return f"{first or whole} {last}".strip() if first or last not in whole else whole


def _is_pretend(row: dict[str, str], canvas: bool) -> bool:
    """Canvas and Blackboard list the account with which an instructor sees a student's view."""
    in_canvas = canvas and _name_in(row) in ("Student, Test", "Test Student")
    return in_canvas or any(cell.endswith("_previewuser") for cell in row.values())


def _as_typed(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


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
