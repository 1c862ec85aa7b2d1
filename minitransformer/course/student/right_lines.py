"""The lines that a student shares with the solution, which are not to be blamed."""

import ast
import re
from collections.abc import Hashable

from minitransformer.checking.repair.edits import Edit
from minitransformer.checking.repair.program import Program


def sparing_right_lines(edits: list[Edit], program: Program, solution: Program) -> list[Edit]:
    """To reword one of the solution's own lines could only make up for a slip in another."""
    ours = {_meaning(statement, solution) for statement in _statements(solution)}
    asked = {  # "Return dq, dk and dv" gives a line too
        f"return ({first}, {last})"
        for _, docstring in solution.docstrings.values()
        for first, last in re.findall(r"Return ((?:\w+, )*\w+) and (\w+)", docstring)
    }
    right = {
        s
        for s in _statements(program)
        if _meaning(s, program) in ours or first_line(s) in asked and not _unset(s, program)
    }
    return [
        edit
        for edit in edits
        if edit.kind in ("place", "gap", "guard", "needless", "return")  # these keep the words
        or not right.issuperset(map(program.statement_of, edit.nodes))
    ]


def first_line(statement: ast.AST) -> str:
    return ast.unparse(statement).partition("\n")[0]


def _statements(program: Program) -> list[ast.stmt]:
    return [node for node in ast.walk(program.tree) if isinstance(node, ast.stmt)]


def _meaning(statement: ast.stmt, program: Program) -> Hashable:
    """The same words may be a slip in another branch, or where one of their names is not set."""
    place = tuple(
        (first_line(block), block in getattr(program.parents[block], "orelse", ()))
        for block in program.around(statement)
        if isinstance(block, ast.stmt)
    )
    return place, _unset(statement, program)


def _unset(statement: ast.stmt, program: Program) -> frozenset[str]:
    """The names in its first line that are no variables of its function."""
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    used = frozenset(name.id for name in names if name.lineno == statement.lineno)
    return used.difference(program.locals_at(statement))
