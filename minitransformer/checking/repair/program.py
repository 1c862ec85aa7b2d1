"""A user's function or class with the helpers that it calls, as text that can be edited and run."""

import __future__

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.definitions import (
    blank_lines_above,
    definition_of,
    functions_of,
    global_names,
)
from minitransformer.checking.repair.isolation import PACKAGES, is_data, keeps_to_itself
from minitransformer.checking.repair.tracing import COPY

FUNCTIONS = (ast.FunctionDef, ast.Lambda)


class NoSource(Exception):
    pass


class Line(NamedTuple):
    """A line as the user typed it."""

    number: int  # in its cell or file
    function: str
    text: str
    elsewhere: str = ""  # its function, in brackets, if that is in another cell than the work

    def __str__(self) -> str:
        return f"Line {self.number}, in {self.function}:\n    {self.text}"


class Program:
    """`text` has one statement on each line, and no comments. `tree` is parsed from it."""

    def __init__(self, work: Any) -> None:
        self.name = work.__name__
        self.globals: dict[str, Any] = {}  # all that it reads, apart from its own definitions
        self.docstrings: dict[str, tuple[list[str], str]] = {}  # with the parameters, by function
        self._values: dict[str, Any] = {}
        self._typed: list[tuple[ast.stmt, str]] = []  # each definition, and its cell or file
        self._add(self.name, work)
        if not self._typed:
            raise NoSource

        self.text = "".join(f"{ast.unparse(statement)}\n" for statement, _ in self._typed)
        self.tree = ast.parse(self.text)
        self.lines = self.text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.parents = {c: p for p in ast.walk(self.tree) for c in ast.iter_child_nodes(p)}
        self._origins = {
            node: (getattr(original, "lineno", statement.lineno), code)
            for ours, (statement, code) in zip(self.tree.body, self._typed, strict=True)
            for node, original in zip(ast.walk(ours), ast.walk(statement), strict=False)
        }

    @cached_property
    def can_be_copied(self) -> bool:
        return keeps_to_itself(self.tree, self.globals)

    def line_of(self, node: ast.AST) -> Line:
        number, code = self._origins[node]
        owners = (n.name for n in self.around(node) if isinstance(n, ast.FunctionDef))
        function, text = next(owners, self.name), code.split("\n")[number - 1].strip()
        elsewhere = "" if code == self._typed[-1][1] else f" (in {function})"
        return Line(number + blank_lines_above(code), function, text, elsewhere)

    def locals_at(self, node: ast.AST) -> dict[str, int]:
        """The variables of the functions around `node`, each with the first line that sets it."""
        names: dict[str, int] = {}
        for function in (f for f in self.around(node) if isinstance(f, FUNCTIONS)):
            setters = [n for n in ast.walk(function) if type(getattr(n, "ctx", 0)) is ast.Store]
            lines = [(n.lineno, n.id) for n in setters if isinstance(n, ast.Name)]
            lines += [(0, a.arg) for a in ast.walk(function.args) if isinstance(a, ast.arg)]
            names = {name: line for line, name in sorted(lines, reverse=True)} | names
        return names

    def global_reads(self) -> Iterator[tuple[ast.Name, str]]:
        """Each place where a function reads data from outside."""
        data = {name for name, value in self.globals.items() if is_data(value)}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name) and node.id in data - self.locals_at(node).keys():
                yield node, node.id

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """`node`, and then each node that holds it."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.around(node) if isinstance(each, ast.stmt))

    def span(self, node: Any) -> tuple[int, int]:
        """Where a node lies in `text`. Python counts its columns in bytes."""
        start, end = (
            self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())
            for line, column in [
                (node.lineno, node.col_offset),
                (node.end_lineno, node.end_col_offset),
            ]
        )
        return start, end

    def source(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def _add(self, name: str, value: Any) -> None:
        if name in self._values:
            if self._values[name] is not value:  # helpers of two files use one name for two things
                raise NoSource
            return
        self._values[name] = value
        if not _is_users(value):
            is_tensor = type(value) is Tensor  # without its graph, which holds other people's ops
            self.globals[name] = Tensor(value.data, value.requires_grad) if is_tensor else value
        elif value.__name__ not in (name, "<lambda>"):
            self._add(value.__name__, value)
            alias = f"{name} = {value.__name__}"
            self._typed.append((ast.parse(alias).body[0], alias))
        elif found := definition_of(name, inspect.unwrap(value), nested=True):
            if not all(found.holds(inspect.unwrap(f)) for f in functions_of(value)):
                raise NoSource  # a method was replaced afterwards
            statement = self._without_docstrings(found.statement)
            visible = found.namespace | _enclosed(value, statement)
            try:
                used = global_names(ast.unparse(statement))
            except SyntaxError:  # it assigns to a variable of an enclosing function
                raise NoSource from None
            for other in sorted(used & visible.keys() - {name, "__name__"}):
                self._add(other, visible[other])
            self._typed.append((statement, found.code))
        else:
            raise NoSource

    def _without_docstrings(self, statement: ast.stmt) -> ast.stmt:
        statement = deepcopy(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                if (text := ast.get_docstring(node)) is not None:
                    node.body = node.body[1:] or [ast.copy_location(ast.Pass(), node)]
                if isinstance(node, ast.FunctionDef):
                    self.docstrings[node.name] = parameters_of(node), text or ""
        return statement


def run_on_copies(code: str | ast.Module, names: dict[str, Any]) -> dict[str, Any]:
    """The namespace after `code` has run, on copies of the variables in `names`."""
    data = deepcopy({key: value for key, value in names.items() if is_data(value)})
    namespace = names | data | {"__name__": COPY, "print": lambda *_, **__: None}
    exec(compile(code, COPY, "exec", __future__.annotations.compiler_flag), namespace)
    return namespace


def parameters_of(function: ast.FunctionDef) -> list[str]:
    return [
        a.arg for a in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
    ]


def program_of(work: Any) -> Program | None:
    with suppress(NoSource):
        return Program(work)
    return None


def _is_users(value: Any) -> bool:
    if not (
        inspect.isclass(value) or callable(value) and inspect.isfunction(inspect.unwrap(value))
    ):
        return False
    package = (value.__module__ or "").partition(".")[0]
    if package in {"minitransformer", *PACKAGES, *sys.stdlib_module_names} - {"__main__"}:
        return False
    return "-packages" not in (getattr(sys.modules.get(package), "__file__", None) or "")


def _enclosed(value: Any, statement: ast.stmt) -> dict[str, Any]:
    """What a definition inside a function takes from that function."""
    bases = zip(getattr(statement, "bases", ()), getattr(value, "__bases__", ()), strict=False)
    names = {node.id: base for node, base in bases if isinstance(node, ast.Name)}
    for function in functions_of(value):
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with suppress(ValueError):  # not assigned yet
                names[name] = cell.cell_contents
    return {name: value for name, value in names.items() if name != "__class__"}
