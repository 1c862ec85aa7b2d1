"""Picking out of a student's notebook the statements that one exercise needs, and running them.

So training cells, scratch work and the other exercises never run, whatever is in them.
"""

import ast
import linecache
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from minitransformer.checking.repair.definitions import global_names
from minitransformer.course.authoring.exercise import CheckFailed
from minitransformer.course.authoring.solutions import run_as_module

DEFINITION = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORT = (ast.Import, ast.ImportFrom)
MAGIC = re.compile(r"^( *)([%!].*|[\w.]+\?+)$", re.MULTILINE)


class Statement(NamedTuple):
    cell: int
    node: ast.stmt


def work_in(cells: Sequence[str], defines: str) -> Any:
    """The function or class `defines`, as it is when the notebook, run in order, checks it."""
    statements, fault = _parsed(cells, defines)
    namespace = vars(run_as_module("display = print  # as IPython has it"))
    for cell, node in _needed(statements, defines, _checked_at(cells, defines)):
        if _uses_the_course(node):
            raise CheckFailed(
                "This uses minitransformer.course, which holds our solutions. Work that is handed "
                "in must stand without it."
            )
        text, file_name = cells[cell], f"<code cell {cell + 1}>"
        linecache.cache[file_name] = (len(text), None, text.splitlines(keepends=True), file_name)
        try:
            exec(compile(ast.Module([node], []), file_name, "exec"), namespace)
        except Exception as error:  # a notebook goes on too
            line = ast.unparse(node).partition("\n")[0]
            fault = fault or f"`{line}` raised {type(error).__name__}: {error}"
    if defines not in namespace:
        raise CheckFailed(fault or f"The notebook does not define {defines}.")
    return namespace[defines]


def _parsed(cells: Sequence[str], defines: str) -> tuple[list[Statement], str | None]:
    """The statements of every cell that is Python, and the fault if the exercise's cell is not."""
    statements, fault = [], None
    for index, text in enumerate(cells):
        try:
            statements += [Statement(index, node) for node in _tree(text).body]
        except (SyntaxError, ValueError, RecursionError) as error:
            if re.search(rf"(def|class) +{defines}\b", text):
                fault = f"The cell that defines {defines} has a syntax error: {error}"
    return statements, fault


def _tree(text: str) -> ast.Module:
    try:
        tree = ast.parse(text, "the cell")
    except SyntaxError:
        tree = ast.parse(MAGIC.sub(r"\1pass", text), "the cell")
    compile(tree, "the cell", "exec")  # finds more, such as a `return` outside its function
    return tree


def _checked_at(cells: Sequence[str], defines: str) -> int:
    call = re.compile(rf"^(course\.)?check\(.*\b{defines}\)", re.MULTILINE)
    return max((index for index, text in enumerate(cells) if call.search(text)), default=len(cells))


def _needed(statements: list[Statement], defines: str, last_cell: int) -> list[Statement]:
    nodes = [statement.node for statement in statements]
    touched = [_names_touched(node) for node in nodes]
    end = sum(statement.cell <= last_cell for statement in statements)
    chosen: set[int] = set()

    def makers_of(name: str, before: int) -> list[int]:
        """The last statement that binds `name`, and those that change its value after that."""
        changes: list[int] = []
        for index in reversed(range(before)):
            if name in touched[index]:
                if isinstance(nodes[index], IMPORT):  # `np.save(...)` does not change `np`
                    dotted = (i for i in range(index) if isinstance(nodes[i], ast.Import))
                    return [index, *(i for i in dotted if name in touched[i])]  # a.b, then a.c
                changes.append(index)
                if _binds(nodes[index], name):
                    return changes
        return changes

    def need(name: str, before: int) -> None:
        makers = makers_of(name, before)
        if not makers and before >= end:  # a cell further down, which the student ran first
            makers = [i for i in range(end, len(nodes)) if _binds(nodes[i], name)][:1]
        for index in makers:
            if index not in chosen:
                chosen.add(index)
                for used in global_names(ast.unparse(nodes[index])):
                    need(used, index)
                    if isinstance(nodes[index], DEFINITION):  # its body runs at the check
                        need(used, max(end, index))

    need(defines, end)
    stars = [index for index in range(end) if "*" in touched[index]]
    return [statements[index] for index in sorted({*chosen, *stars})]


def _binds(node: ast.stmt, name: str) -> bool:
    """Whether `name` has a new value after this statement, whatever it had before."""
    if isinstance(node, ast.Assign):
        return any(name in _stored(target) for target in node.targets)
    return isinstance(node, (*DEFINITION, *IMPORT)) and name in _names_touched(node)


def _names_touched(node: ast.AST) -> set[str]:
    """The names that a statement may bind, or whose values it may change in place."""
    if isinstance(node, DEFINITION):
        return {node.name}
    if isinstance(node, IMPORT):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Expr):  # table.append(row)
        called = getattr(node.value, "func", None)
        return _root(called) if isinstance(called, ast.Attribute) else set()
    if isinstance(getattr(node, "ctx", None), ast.Store) and _root(node):
        return _root(node)
    return set().union(*map(_names_touched, ast.iter_child_nodes(node)))


def _root(node: ast.AST) -> set[str]:
    """The `a` of `a.b[c]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _stored(target: ast.AST) -> set[str]:
    names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _uses_the_course(statement: ast.stmt) -> bool:
    """`from minitransformer import course, nn` is no use of it, but `course.anything` is."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Attribute) and "course" in ast.unparse(node).split("."):
            return True
        if isinstance(node, IMPORT) and "minitransformer.course" in ast.unparse(node):
            return True
    return False
