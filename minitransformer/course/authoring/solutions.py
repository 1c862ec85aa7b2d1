"""An exercise's code, taken from its lesson's source: solved, or blank as a student gets it."""

import ast
import linecache
import re
import sys
from itertools import count
from types import ModuleType
from typing import Any

from minitransformer.checking.repair.definitions import first_line, global_names
from minitransformer.course.authoring.catalogue import Lesson
from minitransformer.course.authoring.exercise import Exercise

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)
CELL = re.compile(r"^# %%([^\n]*)\n(.*?)(?=^# %%|\Z)", re.MULTILINE | re.DOTALL)  # tags, and text
STUB = "raise NotImplementedError  # replace this line with your code"
OURS = "<our solution"  # how the file name of a solution's code starts, so that a check knows it

_serial = count(1)


def blanked(code: str) -> str:
    return SOLUTION.sub(lambda block: block[1] + STUB, code)


def unmarked(code: str) -> str:
    return SOLUTION.sub(lambda block: block[2].rstrip("\n"), code)


def exercise_code(lesson: Lesson, exercise: Exercise) -> str:
    """The exercise's cell, after what it needs from the cells before. Never another exercise."""
    # Not from `lesson.cells`: importing jupytext takes seconds, and a failed check waits for this.
    cells = CELL.findall(lesson.path.read_text("utf-8"))
    defines = re.compile(rf"^(def|class) {exercise.defines}\b", re.MULTILINE)
    place = next(i for i, (tags, x) in enumerate(cells) if "exercise" in tags and defines.search(x))
    parts = [cells[place][1].strip("\n")]
    needed = global_names(parts[0])
    for tags, text in reversed(cells[:place]):
        if not re.search("exercise|long|claim", tags):
            for statement in reversed(ast.parse(text).body):
                if needed & (bound := _bound_names(statement)):
                    parts.insert(0, text_of(statement, text))
                    needed = needed - bound | global_names(parts[0])
    return "\n\n\n".join(parts) + "\n"


def solution(lesson: Lesson, exercise: Exercise) -> Any:
    module = run_as_module(exercise_code(lesson, exercise), f"{OURS} of {exercise.name}>")
    return getattr(module, exercise.defines)


def run_as_module(code: str, file_name: str | None = None) -> ModuleType:
    """Run `code` in a namespace of its own, so that it sees nothing of any notebook."""
    module = ModuleType(f"course_work_{next(_serial)}")
    file_name = file_name or f"<{module.__name__}>"
    sys.modules[module.__name__] = module  # where dataclasses look for it
    linecache.cache[file_name] = (len(code), None, code.splitlines(keepends=True), file_name)
    exec(compile(code, file_name, "exec"), vars(module))
    return module


def text_of(statement: ast.stmt, code: str) -> str:
    """A statement as it was typed, with its decorators and comments."""
    lines = code.split("\n")[first_line(statement) - 1 : statement.end_lineno]
    return "\n".join(lines) if statement.col_offset == 0 else ast.unparse(statement)


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Assign):
        targets = [node for target in statement.targets for node in ast.walk(target)]
        return {node.id for node in targets if isinstance(node, ast.Name)}
    return set()
