"""Finding the source of a function or class, in a file or in a notebook's cell."""

import ast
import inspect
import linecache
import symtable
import sys
from functools import lru_cache
from typing import Any, NamedTuple


class Definition(NamedTuple):
    statement: ast.stmt
    code: str  # the whole file or cell
    namespace: dict[str, Any]  # the globals with which it ran
    file: str | None = None

    def holds(self, function: Any) -> bool:
        file, line = function.__code__.co_filename, function.__code__.co_firstlineno
        is_inside = first_line(self.statement) <= line <= (self.statement.end_lineno or 0)
        return is_inside and (self.file or file) == file


def definition_of(name: str, value: Any, nested: bool = False) -> Definition | None:
    """The statement that made a function or class. With `nested`, it may be inside another."""
    for function in functions_of(value):  # Python records where a function was typed, not a class
        linecache.checkcache(file := function.__code__.co_filename)
        code = "".join(linecache.getlines(file))
        if found := _statement(name, code, nested, function.__code__.co_firstlineno):
            return Definition(*found, function.__globals__, file)
    namespace = getattr(sys.modules.get(value.__module__), "__dict__", {})
    texts = namespace.get("_ih") or ["".join(linecache.getlines(namespace.get("__file__") or ""))]
    for code in reversed(texts):  # `_ih` holds every cell that IPython has run
        if inspect.isclass(value) and (found := _statement(name, code, nested=False)):
            return Definition(*found, namespace)
    return None


def functions_of(value: Any) -> list[Any]:
    """A class's own methods, or a function itself."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    return [f for f in members if inspect.isfunction(f)]


def global_names(code: str) -> set[str]:
    """The names that `code` reads from the top level of its module."""
    names, tables = set(), [symtable.symtable(code, "<cell>", "exec")]
    while tables:
        table = tables.pop()
        is_inner = table.get_type() != "module"  # there `global n; n += 1` reads n too
        symbols = (s for s in table.get_symbols() if s.is_global())
        names |= {s.get_name() for s in symbols if is_inner or s.is_referenced()}
        tables += table.get_children()
    return names


def ipython_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


@lru_cache(maxsize=8)
def _cell_as_typed(code: str, cells_run: int) -> str:
    typed = ipython_shell().history_manager.input_hist_raw
    return next((cell for cell in reversed(typed) if cell.strip() == code.strip()), code)


def blank_lines_above(code: str) -> int:
    """IPython drops the blank lines at the top of a cell, and numbers the rest from 1."""
    if (shell := ipython_shell()) is None:
        return 0
    typed = _cell_as_typed(code, shell.execution_count)
    return typed.rstrip().count("\n") - code.rstrip().count("\n")


def first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])


def _statement(
    name: str, code: str, nested: bool, line: int | None = None
) -> tuple[ast.stmt, str] | None:
    """The last statement that defines `name`, and includes `line` if given. And the code."""
    try:
        tree = _parsed(code)
    except SyntaxError:
        if "IPython" not in sys.modules:
            return None
        from IPython.core.inputtransformer2 import TransformerManager

        plain = TransformerManager().transform_cell(code)  # a cell with %magics
        return None if plain == code else _statement(name, plain, nested, line)
    statements = [s for s in ast.walk(tree) if isinstance(s, ast.stmt)] if nested else tree.body
    for statement in reversed(statements):
        defines = statement.targets[0] if isinstance(statement, ast.Assign) else statement
        is_there = line is None or first_line(statement) <= line <= (statement.end_lineno or 0)
        if is_there and name in (getattr(defines, "name", None), getattr(defines, "id", None)):
            return statement, code
    return None


_parsed = lru_cache(maxsize=8)(ast.parse)
