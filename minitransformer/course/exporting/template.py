"""Our share of the project: the files in course/sources/project, with a slot for each exercise."""

import ast
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from minitransformer.checking.repair.definitions import first_line
from minitransformer.course.authoring.catalogue import COURSE
from minitransformer.course.exporting.editing import statements

FOLDER = COURSE / "sources" / "project"
FILES = ("engine", "ops", "nn", "models", "optim", "data", "train", "translate", "test_gradients")
SLOT = re.compile(r"^from exercises\.(\w+) import \w+$", re.MULTILINE)
SPARE = "# if used"  # over a definition that is left out unless an answer needs it
OPERATORS = {
    ast.Sub: "__sub__",
    ast.USub: "__neg__",
    ast.Div: "__truediv__",
    ast.Pow: "__pow__",
    ast.MatMult: "__matmul__",
}


@cache
def text_of(file: str) -> str:
    return (FOLDER / f"{file}.py").read_text("utf-8")


def slots(file: str) -> list[str]:
    return SLOT.findall(text_of(file))


@cache
def names_in(file: str) -> set[str]:
    """What the file defines itself, spare or not."""
    own = (
        x for x in statements(text_of(file)) if not isinstance(x.node, ast.Import | ast.ImportFrom)
    )
    return {name for each in own for name in each.binds}


def members_used(tree: ast.AST) -> set[str]:
    """The attributes that this code might ask of a tensor or a module, such as ".mT"."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name):
                names.add(name)
            case ast.Call(ast.Name("len" | "float" as name)):
                names.add(f"__{name}__")
            case ast.UnaryOp(operand=ast.Constant()):
                pass
            case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.UnaryOp(op=op):
                names.add(OPERATORS.get(type(op), ""))
    return {f".{name}" for name in names}


def with_spares(wanted: Iterable[str]) -> dict[str, str]:
    """Each file with only the wanted spares, such as "ops.softmax" or ".mT", and what they use."""
    spares = [(file, *each) for file in FILES for each in spares_in(file)]
    needed, size = set(wanted), -1
    while size != (size := len(needed)):
        for file, key, node in spares:
            if key in needed:
                needed |= {f"{file}.{x.id}" for x in ast.walk(node) if isinstance(x, ast.Name)}
                needed |= members_used(node) if key.startswith(".") else set()
    files: dict[str, list[Any]] = {file: text_of(file).split("\n") for file in FILES}
    for file, key, node in spares:
        mark = first_line(node) - 2
        first = mark - (files[file][mark - 1] == "")  # with the blank line above it
        start, stop = (mark, mark + 1) if key in needed else (first, node.end_lineno)
        files[file][start:stop] = [None] * (stop - start)
    return {file: "\n".join(x for x in lines if x is not None) for file, lines in files.items()}


@cache
def spares_in(file: str) -> list[tuple[str, Any]]:
    lines, found = text_of(file).split("\n"), []
    for node in ast.walk(ast.parse(text_of(file))):
        if isinstance(node, ast.stmt) and lines[first_line(node) - 2].strip() == SPARE:
            name = node.targets[0].id if isinstance(node, ast.Assign) else node.name  # type: ignore[attr-defined]
            found.append((f".{name}" if node.col_offset else f"{file}.{name}", node))
    return found
