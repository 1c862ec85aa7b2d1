"""The marks that nbgrader or Otter holds, as a table that an LMS can import."""

import csv
import io
import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from minitransformer.course.classroom.for_nbgrader import LOOK_AROUND
from minitransformer.course.classroom.roster import FORMULA, Roster, read_students
from minitransformer.course.classroom.submissions import (
    RESULTS,
    TIMESTAMP,
    assignments_in,
    cells_of,
    made_for_another,
    place_of,
)
from minitransformer.course.publishing.notebooks import write_new
from minitransformer.errors import InputError

WRITTEN = "written_marks.csv"  # in the course folder, since Otter has no place for them
POINTS = re.compile(r"^points: *([\d.]+)", re.MULTILINE)


class Mark(NamedTuple):
    points: float | None  # None leaves the cell empty, so that it is never taken for a 0
    remark: str = ""


class Column(NamedTuple):
    name: str
    out_of: float
    marks: dict[str, Mark]  # by the id of each student who has handed in or has been marked


MISSING = Mark(None, "nothing handed in")
UNGRADED = Mark(None, "not graded yet")


def columns_of(course: Path, roster: Roster) -> list[Column]:
    """Each assignment that carries points, and has been released or handed in."""
    columns = {column.name: column for column in _from_nbgrader(course)}
    for name, source in assignments_in(course).items():
        handed_in = _handed_in(course, name)
        master = course / "masters" / f"{name}.ipynb"
        if name in columns or not (handed_in or (course / "dist" / name).is_dir()):
            continue
        if master.exists():
            columns[name] = _from_otter(course, master, roster)
        else:
            roles = [cell["metadata"].get("nbgrader", {}) for cell in cells_of(source.read_bytes())]
            out_of = sum(role.get("points", 0) for role in roles)
            columns[name] = Column(name, out_of, dict.fromkeys(handed_in, UNGRADED))
    return [columns[name] for name in sorted(columns) if columns[name].out_of > 0]


def table_of(roster: Roster, columns: Sequence[Column]) -> bytes:
    """The roster's own columns about each student, and then the marks."""
    titles = [_title(column.name, roster) for column in columns]
    identity = [name for name in roster.identity if name not in titles]
    rows: list[list[Any]] = [identity + titles]
    if roster.from_canvas:
        rows.append(["Points Possible", *[""] * (len(identity) - 1), *(c.out_of for c in columns)])
    for student in roster.students:
        marks = [column.marks.get(student.id, MISSING).points for column in columns]
        rows.append([student.cells[name] for name in identity] + marks)
    return _csv(rows)


def remarks_on(column: Column, roster: Roster) -> dict[str, list[str]]:
    """The students to whom each remark applies."""
    ids = [student.id for student in roster.students]
    remarks: dict[str, list[str]] = {}
    for id in ids:
        if remark := column.marks.get(id, MISSING).remark:
            remarks.setdefault(remark, []).append(id)
    for id in sorted(column.marks.keys() - ids):
        points = column.marks[id].points
        who = id if points is None else f"{id} ({_cell(points)})"
        remarks.setdefault("not on the roster, so left out", []).append(who)
    return remarks


def run_otter(course: Path) -> Iterator[tuple[Path, str]]:
    """Grade each filed notebook that has no results or old ones. Yield it, and any failure."""
    if not _masters(course):
        raise InputError(f"{course} has no masters for Otter. With nbgrader, run `autograde`.")
    for name in (master.stem for master in _masters(course)):
        for student in _handed_in(course, name):
            place = place_of(course, student, name)
            if _otter_mark(place)[0].points is not None:
                continue
            zips = sorted((course / "dist" / name).glob("autograder/*.zip"))
            if not zips:
                raise InputError(f"First run: otter assign masters/{name}.ipynb dist/{name}")
            words = ["run", str(place), "-a", str(zips[-1]), "-o", str(place.parent)]
            ran = subprocess.run(
                [sys.executable, "-m", "otter", *words],
                capture_output=True,
                text=True,
                errors="replace",
            )
            last_line = ran.stderr.strip().rpartition("\n")[2] or f"status {ran.returncode}"
            yield place, last_line if ran.returncode else ""


def _handed_in(course: Path, name: str) -> list[str]:
    folders = sorted(course.glob("submitted/*"))
    return [folder.name for folder in folders if any((folder / name).glob("*.ipynb"))]


def _from_nbgrader(course: Path) -> Iterator[Column]:
    path = course / "gradebook.db"
    if not path.exists():
        return
    try:
        from nbgrader.api import Gradebook
        from sqlalchemy.exc import DatabaseError
    except ImportError:
        raise InputError(f"Reading {path} needs nbgrader: python -m pip install nbgrader") from None
    try:
        with Gradebook(f"sqlite:///{path.resolve()}") as book:
            for assignment in book.assignments:
                marks = dict.fromkeys(_handed_in(course, assignment.name), UNGRADED)
                for graded in assignment.submissions:
                    marks[graded.student.id] = _nbgrader_mark(course, graded)
                yield Column(assignment.name, assignment.max_score, marks)
    except DatabaseError as error:
        raise InputError(f"nbgrader cannot read {path}: {error.orig}.") from None


def _nbgrader_mark(course: Path, graded: Any) -> Mark:
    folder = Path(graded.student.id, graded.assignment.name)
    handed_in, autograded = course / "submitted" / folder, course / "autograded" / folder
    if not any(autograded.glob("*.ipynb")):  # a run that failed leaves its zeros in the database
        return UNGRADED if handed_in.exists() else Mark(None, "its graded notebook is gone")
    if any(not _is_graded(path, autograded / path.name) for path in handed_in.glob("*.ipynb")):
        return Mark(None, "changed since it was graded (autograde with --student ID --force)")
    if graded.needs_manual_grade:
        return Mark(None, "answers to mark in the formgrader")
    if penalty := graded.late_submission_penalty:
        return Mark(max(graded.score - penalty, 0), "less nbgrader's penalty for lateness")
    return Mark(graded.score)


def _is_graded(handed_in: Path, autograded: Path) -> bool:
    """By timestamp.txt, and by the answers too, since a notebook may be replaced by hand."""
    if not autograded.exists():
        return True  # nbgrader passes over a notebook that is not part of the assignment
    new, old = handed_in.with_name(TIMESTAMP), autograded.with_name(TIMESTAMP)
    if new.exists() and not (old.exists() and old.read_bytes() == new.read_bytes()):
        return False
    cells = cells_of(handed_in.read_bytes())
    answers = [c for c in cells if c.get("metadata", {}).get("nbgrader", {}).get("solution")]
    graded = [cell["source"] for cell in cells_of(autograded.read_bytes())]
    graded += [text.rpartition("\n\n")[0] for text in graded if text.endswith(LOOK_AROUND)]
    return all(cell["source"] in graded for cell in answers)


def _from_otter(course: Path, master: Path, roster: Roster) -> Column:
    name, (tested_out_of, written_out_of) = master.stem, _points_in(master)
    written = _written_marks(course, name, written_out_of, roster) if written_out_of else {}
    marks = {student: Mark(None, f"only a mark in {WRITTEN}") for student in written}
    for student in _handed_in(course, name):
        place = place_of(course, student, name)
        mark, out_of = _otter_mark(place)
        tested_out_of = out_of or tested_out_of  # Otter knows best what a question is worth
        # `otter run` is not told the sender, so the comparison that nbgrader makes is made here.
        if mark.points is not None and (other := made_for_another(place.read_bytes(), student)):
            mark = Mark(0, f"no points from the tests, since the notebook was made for {other}")
        if mark.points is None or not written_out_of:
            marks[student] = mark
        elif student in written:
            again = any((course / "collected" / name / student).glob(f"*.{RESULTS}"))
            remark = "handed in again, so see that the written mark is for the new answers" * again
            marks[student] = Mark(mark.points + written[student], mark.remark or remark)
        else:
            marks[student] = Mark(None, f"written answers to mark in {WRITTEN}")
    return Column(name, tested_out_of + written_out_of, marks)


def _masters(course: Path) -> list[Path]:
    return sorted(course.glob("masters/*.ipynb"))


def _points_in(master: Path) -> tuple[float, float]:
    """From the tests, and from the written answers, for which Otter's default is 1."""
    cells = [cell["source"] for cell in cells_of(master.read_bytes())]
    by_hand = [text for text in cells if re.search(r"(?im)^manual: *true", text)]
    tested = sum(float(n) for text in cells if text not in by_hand for n in POINTS.findall(text))
    return tested, sum(float((POINTS.findall(text) or [1])[0]) for text in by_hand)


def _otter_mark(place: Path) -> tuple[Mark, float]:
    """The mark from the tests, and what it is out of."""
    path = place.with_name(RESULTS)
    if not place.exists():
        return Mark(None, f"the notebook must be named {place.name}"), 0
    if not path.exists():
        return UNGRADED, 0
    if path.stat().st_mtime < place.stat().st_mtime:
        return Mark(None, "changed since it was graded"), 0
    with suppress(ValueError, TypeError, LookupError):
        results = json.loads(path.read_bytes())
        if tests := [test for test in results["tests"] if "max_score" in test]:
            score, out_of = (sum(test[key] for test in tests) for key in ("score", "max_score"))
            scaled = f"before Otter's scaling, which is in {RESULTS}" * ("score" in results)
            return Mark(score, scaled), out_of
    return Mark(None, f"Otter failed, or its {RESULTS} is damaged"), 0


def _written_marks(course: Path, name: str, out_of: float, roster: Roster) -> dict[str, float]:
    """One assignment's column of the instructor's own table, which is begun if there is none."""
    path = course / WRITTEN
    names = [master.stem for master in _masters(course) if _points_in(master)[1]]
    blank = [[student.id, student.name, *[""] * len(names)] for student in roster.students]
    write_new(path, _csv([["id", "name", *names], *blank]))
    marks = {}
    for student in read_students(path, "id"):
        if cell := student.cells.get(name):
            # A decimal comma is fine, but 1,000 is no mark.
            is_number = re.fullmatch(r"\d*(\.\d+|,\d\d?)?", cell)
            marks[student.id] = float(cell.replace(",", ".")) if is_number else -1
            if not 0 <= marks[student.id] <= out_of:
                raise InputError(
                    f"{path}: {student.id} has {cell!r} for {name}. Its written answers get a "
                    f"number from 0 to {out_of:g}."
                )
    return marks


def _title(name: str, roster: Roster) -> str:
    """The site's own title for the assignment, which has the number that an import goes by."""
    title = re.compile(rf"(\w+: )?{re.escape(name)}( \((\d+|Real)\)| \[.*\] *\|\d+)?")
    return next(filter(title.fullmatch, roster.columns), name)


def _csv(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see that it is UTF-8


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return "" if value is None else f"{round(value, 2):g}"
