"""Finding the lessons and their exercises. A new lesson needs no entry in any list."""

import ast
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from minitransformer.course.authoring.exercise import Exercise
from minitransformer.errors import unknown

COURSE = Path(__file__).parents[1]


class Cell(NamedTuple):
    kind: str  # "code" or "markdown"
    text: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Lesson:
    path: Path  # such as sources/05_attention.py

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        return int(self.name[:2])

    @property
    def is_elective(self) -> bool:
        return self.number > 11 and self.number != 15

    @property
    def title(self) -> str:
        return self.cells[0].text.splitlines()[0].removeprefix("# ")

    @property
    def cells(self) -> tuple[Cell, ...]:
        return _read_cells(self.path)

    @property
    def exercises_path(self) -> Path:
        return COURSE / "exercises" / f"lesson{self.number:02}.py"

    @property
    def exercises(self) -> list[Exercise]:
        if not self.exercises_path.exists():
            return []
        module = import_module(f"minitransformer.course.exercises.{self.exercises_path.stem}")
        return [value for value in vars(module).values() if isinstance(value, Exercise)]

    def place_of(self, exercise: Exercise) -> int:
        """The index of the cell in which the student writes this exercise."""
        for index, cell in enumerate(self.cells):
            statements = ast.parse(cell.text).body if "exercise" in cell.tags else []
            if any(getattr(line, "name", None) == exercise.defines for line in statements):
                return index
        raise LookupError(f"No exercise cell of {self.path.name} defines {exercise.defines}.")


def lessons() -> list[Lesson]:
    return [Lesson(path) for path in sorted((COURSE / "sources").glob("[0-9][0-9]_*.py"))]


def find_lesson(number: int) -> Lesson:
    known = {lesson.number: lesson for lesson in lessons()}
    if number not in known:
        raise unknown("lesson", number, map(str, known))
    return known[number]


@cache
def find_exercise(name: str) -> tuple[Lesson, Exercise]:
    for lesson in lessons():
        path = lesson.exercises_path
        if path.exists() and f'name="{name}"' in path.read_text("utf-8"):  # import no other
            for exercise in lesson.exercises:
                if exercise.name == name:
                    return lesson, exercise
    raise unknown("exercise", name, (e.name for lesson in lessons() for e in lesson.exercises))


@cache
def _read_cells(path: Path) -> tuple[Cell, ...]:
    import jupytext

    notebook = jupytext.reads(path.read_text("utf-8"), fmt="py:percent")
    return tuple(
        Cell(cell.cell_type, cell.source.strip("\n"), tuple(cell.metadata.get("tags", ())))
        for cell in notebook.cells
    )
