"""What an edit may put in a given place: the variables in scope, and words of the solution."""

import ast
from functools import cache
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.dataflow import variable, variables
from minitransformer.checking.repair.isolation import is_data
from minitransformer.checking.repair.program import FUNCTIONS, Program
from minitransformer.checking.repair.recording import Recording

LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
TIGHT = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Slice, ast.Starred)


class Scope:
    def __init__(self, run: Recording, solution: Program | None = None) -> None:
        self.run, self.program = run, run.program
        trees = [self.program.tree, *([solution.tree] if solution else [])]
        nodes = [node for tree in trees for node in ast.walk(tree)]
        self.keywords = {ast.unparse(node) for node in nodes if isinstance(node, ast.keyword)}
        self.attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self._saved = {name for name in map(variable, nodes) if name and "." in name}
        self._saved |= {f"self.{n.name}" for n in nodes if isinstance(n, ast.FunctionDef)} - {
            f"self.{name}" for name in ("__init__", "forward", "backward", "update")
        }
        self.globals = self.program.globals
        functions = (f for f in ast.walk(self.program.tree) if isinstance(f, ast.FunctionDef))
        self._values: dict[ast.AST, dict[str, Any]] = {f: run.values_by_name(f) for f in functions}
        self._uses: dict[ast.AST, dict[str, int]] = {}
        self.at, self._locals = cache(self._at), cache(self.program.locals_at)

    def kind(self, node: ast.AST) -> str | None:
        """None if the node never got a value, or got it from a leftover global."""
        is_global = isinstance(node, ast.Name) and node.id not in self._locals(node)
        if node not in self.run.last or is_global and is_data(self.run.last[node]):
            return None
        return kind_of(self.run.last[node])

    def _at(self, node: Any, *kinds: str | None) -> list[str]:
        """The variables that `node` could read. With `kinds`, only those that may be of one."""
        values, locals_ = self.values_at(node), self._locals(node)
        names = {name for name in self.globals if name.isupper() and name in values}
        names |= {name for name in locals_ if self._is_set(name, node)}
        names |= self._saved if "self" in locals_ else set()
        return sorted(
            name
            for name in names - {"self", "_"}
            if not kinds or None in kinds or name not in values or kind_of(values[name]) in kinds
        )

    def text(self, node: ast.AST) -> str:
        """Its source, in brackets unless it binds tightly."""
        return self.program.source(node).join(("", "") if isinstance(node, TIGHT) else "()")

    def values_at(self, node: ast.AST) -> dict[str, Any]:
        values = {name: x for name, x in self.globals.items() if is_data(x)}
        for function in reversed(list(self.program.around(node))):
            values |= self._values.get(function, {})
        return values

    def _is_set(self, name: str, node: Any) -> bool:
        """False for a variable that is first set further down, unless a loop comes back."""
        around = list(self.program.around(node))
        is_inner = sum(isinstance(n, FUNCTIONS) for n in around) > 1  # so it runs later
        loops = [n.end_lineno or 0 for n in around if isinstance(n, LOOPS)]
        return is_inner or self._locals(node)[name] <= max([node.lineno - 1, *loops])

    def uses(self, node: ast.AST) -> dict[str, int]:
        """How often each variable of the function around `node`, and of self, is read."""
        top = [f for f in self.program.around(node) if isinstance(f, ast.FunctionDef)][-1]
        if top not in self._uses:
            saved = [name for name in variables(self.program.tree, ast.Store) if "." in name]
            reads = variables(top) + [name for name in variables(self.program.tree) if "." in name]
            names = {*saved, *self._locals(top)} - {"self"}
            self._uses[top] = {name: reads.count(name) for name in names}
        return self._uses[top]


def kind_of(value: Any) -> str:
    if isinstance(value, Tensor) or isinstance(value, np.ndarray) and value.ndim:
        return "array"
    if isinstance(value, bool | np.bool_) or value is None:
        return "flag"
    if isinstance(value, int | float | np.number | np.ndarray):
        return "number"
    if isinstance(value, list | tuple | str | range):
        return "sequence"
    return "object" if is_data(value) else "function"
