"""An exercise's code, taken from its lesson's source: solved, or blank as a student gets it."""

import ast
import linecache
import re
import symtable
import sys
from itertools import count
from types import ModuleType
from typing import Any

from minitransformer.course.authoring.catalogue import Lesson
from minitransformer.course.authoring.exercise import Exercise

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)
STUB = "raise NotImplementedError  # replace this line with your code"
OURS = "<our solution"  # how the file name of a solution's code starts, so that a check knows it

_serial = count(1)


def blanked(code: str) -> str:
    return SOLUTION.sub(lambda block: block[1] + STUB, code)


def unmarked(code: str) -> str:
    return SOLUTION.sub(lambda block: block[2].rstrip("\n"), code)


def exercise_code(lesson: Lesson, exercise: Exercise) -> str:
    """The exercise's cell, after what it needs from the cells before. Never another exercise."""
    place = lesson.place_of(exercise)
    needed, parts = global_names(lesson.cells[place].text), [lesson.cells[place].text]
    for cell in reversed(lesson.cells[:place]):
        if cell.kind == "code" and not {"exercise", "long", "claim"} & set(cell.tags):
            for statement in reversed(ast.parse(cell.text).body):
                if needed & (bound := _bound_names(statement)):
                    parts.insert(0, text_of(statement, cell.text))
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


def global_names(code: str) -> set[str]:
    """The names that `code` reads from the top level of its module."""
    names, tables = set(), [symtable.symtable(code, "<cell>", "exec")]
    while tables:
        table = tables.pop()
        names |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        tables += table.get_children()
    return names


def text_of(statement: ast.stmt, code: str) -> str:
    """A statement as it was typed, with its decorators and comments."""
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    lines = code.split("\n")[first - 1 : statement.end_lineno]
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
