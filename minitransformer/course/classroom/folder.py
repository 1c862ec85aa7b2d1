"""Writing an instructor's course folder. A file that is already there is left alone."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from minitransformer.course.authoring.catalogue import lessons
from minitransformer.course.classroom import debugging, for_nbgrader, for_otter
from minitransformer.course.classroom.assignments import Assignment, lesson_assignment
from minitransformer.course.classroom.problems import ROUNDS
from minitransformer.course.classroom.roster import read_roster
from minitransformer.course.classroom.secret import FILE, save_secret, secret_of
from minitransformer.course.publishing.notebooks import write_new
from minitransformer.course.publishing.wheel import WHEEL_NAME, wheel_bytes
from minitransformer.errors import InputError

PLACES = {"nbgrader": "source/{0}/{0}.ipynb", "otter": "masters/{0}.ipynb"}


def write_course(
    folder: Path, tool: str, roster: Path | None = None
) -> Iterator[tuple[Path, bool]]:
    """Yield each file's path, and whether it was written. `tool` is a key of PLACES."""
    students = read_roster(roster) if roster else []
    secret = secret_of(folder)
    assignments = [lesson_assignment(lesson, secret) for lesson in lessons() if lesson.exercises]
    templates = [debugging.template(name, secret) for name in ROUNDS]
    _refuse_another_secret(folder, assignments + templates)
    yield save_secret(folder, secret)

    if tool == "nbgrader":
        config = folder / "nbgrader_config.py"
        yield write_new(config, for_nbgrader.CONFIG)
        if b"nbgrader_hooks" not in config.read_bytes():
            warnings.warn(for_nbgrader.CONFIG_IS_MISSING.format(path=config), stacklevel=2)
    else:
        yield write_new(folder / "masters" / WHEEL_NAME, wheel_bytes())
    for assignment in assignments + (templates if students else []):
        if tool == "nbgrader":
            text = for_nbgrader.source_notebook(assignment)
        else:
            text = for_otter.master_notebook(assignment, WHEEL_NAME)
        yield write_new(folder / PLACES[tool].format(assignment.name), text)

    if students:
        yield write_new(folder / "keys" / "rubric.md", debugging.RUBRIC)
    for name in ROUNDS:
        for student in students:
            assignment = debugging.personal(student, name, secret)
            # With the metadata of both tools, so that either can grade it.
            text = for_nbgrader.source_notebook(assignment, otter={"assignment_name": name})
            yield write_new(folder / "personal" / name / student / f"{name}.ipynb", text)
            key = debugging.key(student, name, secret)
            yield write_new(folder / "keys" / name / f"{student}.md", key)


def _refuse_another_secret(folder: Path, assignments: list[Assignment]) -> None:
    """Notebooks made with one secret could not be graded by tests that were made with another."""
    for assignment in assignments:
        for path in (folder / place.format(assignment.name) for place in PLACES.values()):
            text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
            if __package__ in text and not any(task.seed in text for task in assignment.tasks):
                raise InputError(
                    f"{path} was made with a secret that is not in {folder / FILE}. Put the old "
                    "secret back, or choose a new folder."
                )
