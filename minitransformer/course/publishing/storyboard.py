"""Which of a lesson's cells its deck shows, and which must run to make them."""

import ast
from collections.abc import Sequence

from minitransformer.course.authoring.catalogue import Cell

NEVER_SHOWN = {"exercise", "check", "claim"}


def shown_cells(cells: Sequence[Cell]) -> list[int]:
    """The `slide` cells. A prediction, its experiment and its answer are shown all or none."""
    allowed = [index for index, cell in enumerate(cells) if not NEVER_SHOWN & set(cell.tags)]
    shown = {index for index in allowed if "slide" in cells[index].tags}
    question = None
    for index in allowed:
        if "predict" in cells[index].tags:
            question = index
        elif "answer" in cells[index].tags and question is not None:
            experiment = [i for i in allowed if question < i < index and cells[i].kind == "code"]
            if shown & {question, *experiment, index}:
                shown |= {question, index}
                if not shown & set(experiment):
                    shown |= set(experiment[-1:])
            question = None
    return sorted(shown)


def needed_cells(cells: Sequence[Cell]) -> list[int]:
    """The code that leads up to the last slide, less the checks and long cells that it can spare.

    A long cell can be spared if it shares no variable with what comes after. To share one is
    enough to keep it, because it may change an object in place, as training changes a model.
    """
    shown = {index for index in shown_cells(cells) if cells[index].kind == "code"}
    trees = {
        index: ast.parse(cell.text)
        for index, cell in enumerate(cells[: max(shown, default=-1) + 1])
        if cell.kind == "code" and not {"check", "claim"} & set(cell.tags)
    }
    top = [statement for tree in trees.values() for statement in tree.body]
    bodies: dict[str, set[str]] = {}  # the names inside each function and class
    variables: set[str] = set()
    for statement in top:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            bodies.setdefault(statement.name, set()).update(_names(statement))
        else:
            variables |= {name for name in _names(statement, ast.Store) if name != "SEED"}

    needed: list[int] = []
    wanted: set[str] = set()
    for index, tree in reversed(trees.items()):
        names = _names(tree)
        while more := {inner for name in names for inner in bodies.get(name, ())} - names:
            names |= more
        touched = (names & variables) | _defined(tree)
        if index in shown or "long" not in cells[index].tags or touched & wanted:
            needed.insert(0, index)
            wanted |= names
    return needed


def _names(tree: ast.AST, use: type = ast.expr_context) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _defined(tree: ast.AST) -> set[str]:
    """The functions, classes and imports of a cell."""
    kinds = ast.FunctionDef | ast.ClassDef | ast.alias
    nodes = [node for node in ast.walk(tree) if isinstance(node, kinds)]
    return {getattr(node, "asname", None) or node.name.partition(".")[0] for node in nodes}
