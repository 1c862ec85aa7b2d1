"""Edits that borrow from a solution: its expressions and statements, in the student's names.

They find the line of a wrong formula or a missing step, which no edit of one word can repair.
"""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice, product
from textwrap import indent
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.dataflow import (
    simple_statements,
    variable,
    variables,
    written_by,
)
from minitransformer.checking.repair.edits import Edit, Splice
from minitransformer.checking.repair.program import parameters_of
from minitransformer.checking.repair.recording import Recording
from minitransformer.checking.repair.scope import Scope, kind_of

MOST = 8  # spellings of one piece of the solution, in one place
PIECES = (ast.BinOp, ast.Call, ast.Subscript, ast.Compare, ast.BoolOp, ast.UnaryOp, ast.IfExp)
PIECES += (ast.ListComp, ast.Lambda, ast.List, ast.Tuple)  # type: ignore[assignment]
STEPS = (ast.Expr, ast.Assign, ast.AugAssign, ast.For, ast.If)


class Donor:
    """A solution, and what each of its variables held in a run of the same stage."""

    def __init__(self, run: Recording, scope: Scope) -> None:
        self.run, self.scope, self.solution = run, scope, run.program
        self.values: dict[str, list[Any]] = defaultdict(list)
        for node, value in run.steps:
            if name := variable(node):
                self.values[name].append(value)
        sets = Counter(variables(self.solution.tree, ast.Store))
        filled = (s for s in simple_statements(self.solution.tree) if not variables(s, ast.Store))
        sets.update(name for statement in filled for name in written_by(statement))
        self.formulas = {
            name: node.value
            for node in ast.walk(self.solution.tree)
            if isinstance(node, ast.Assign) and sets[name := variable(node.targets[0]) or ""] == 1
        }

    def edits(self, statement: Any) -> Iterator[Edit]:
        program, name = self.scope.program, self._method(statement, self.scope.program).name
        functions = [f for f in ast.walk(self.solution.tree) if isinstance(f, ast.FunctionDef)]
        donor = next((f for f in functions if f.name == name), None)
        if donor is None:
            return
        options = _Spellings(self, donor, statement)
        pieces = [node for top in donor.body for node in ast.walk(top)]
        for target in _values_in(statement):
            for piece in pieces:
                if isinstance(piece, PIECES) and self._may_replace(piece, target):
                    for cost, text in options.of(piece):
                        splice = Splice(*program.span(target), f"({text})")
                        yield Edit("expression", 4.8 + cost, (target,), (splice,))
        (start, end), margin = program.span(statement), " " * statement.col_offset
        for piece in (p for p in pieces if isinstance(p, STEPS) and _is_short(p)):
            for cost, text in options.of(piece):
                text = indent(text, margin)
                places = [("gap", Splice(end, end, f"\n{text}"))]
                if getattr(program.parents[statement], "body", [None])[0] is statement:
                    places += [("gap", Splice(start, start, f"{text.lstrip()}\n{margin}"))]
                places = places if _is_update(piece) else []
                if not hasattr(statement, "body"):
                    places += [("expression", Splice(start, end, text.lstrip()))]
                for kind, splice in places:  # a line that is wrong is likelier than one missing
                    yield Edit(
                        kind, (6.5 if kind == "gap" else 5.5) + cost, (statement,), (splice,)
                    )

    def _may_replace(self, piece: ast.AST, target: ast.AST) -> bool:
        """A part of a statement only gives way to a value of its own shape."""
        run = self.scope.run
        if type(getattr(piece, "ctx", None)) is ast.Store:
            return False
        if piece not in self.run.last or target not in run.last or run.last[target] is None:
            return isinstance(run.program.parents[target], ast.stmt | ast.Tuple)
        ours, theirs = self.run.last[piece], run.last[target]
        if isinstance(run.program.parents[target], ast.stmt | ast.Tuple):
            return _family(ours) == _family(theirs) or {_family(ours), _family(theirs)} <= NUMERIC
        return _family(ours) == _family(theirs) and _rank(ours) == _rank(theirs)

    @staticmethod
    def _method(node: ast.AST, program: Any) -> ast.FunctionDef:
        return [f for f in program.around(node) if isinstance(f, ast.FunctionDef)][-1]


class _Spellings:
    """The ways to write the solution's code with the variables that one statement can read."""

    def __init__(self, donor: Donor, function: ast.FunctionDef, statement: ast.stmt) -> None:
        self.donor, scope = donor, donor.scope
        theirs = donor._method(statement, scope.program)
        self.parameters = dict(zip(parameters_of(function), parameters_of(theirs), strict=False))
        values = scope.values_at(statement)
        self.visible = {name: values.get(name) for name in scope.at(statement)}
        self.inside = {  # the parts of the statement itself may be used again, too
            f"({scope.program.source(node)})": scope.run.last[node]
            for node in _values_in(statement)
            if node in scope.run.last
            and not variable(node)
            and hasattr(scope.run.last[node], "shape")
        }
        self._known: dict[Any, list[tuple[float, str]]] = {}

    def of(self, piece: ast.AST) -> list[tuple[float, str]]:
        """Each with a cost, which grows with guesses and with formulas that are written out."""
        if piece not in self._known:
            self._known[piece] = []  # for a formula that refers to itself
            bound = {a.arg for a in ast.walk(piece) if isinstance(a, ast.arg)}
            loops = (n for n in ast.walk(piece) if isinstance(n, ast.comprehension | ast.For))
            bound |= {name for loop in loops for name in variables(loop.target, ast.Store)}
            names = sorted({*variables(piece), *variables(piece, ast.Store)} - bound)
            choices = sorted(islice(product(*map(self._names_for, names)), 200), key=_total)
            self._known[piece] = [
                (
                    _total(choice),
                    _renamed(piece, {a: b for a, (_, b) in zip(names, choice, strict=True)}),
                )
                for choice in choices[:MOST]
            ]
        return self._known[piece]

    def _names_for(self, name: str) -> list[tuple[float, str]]:
        if name not in self._known:
            self._known[name] = self._find(name)
        return self._known[name]

    def _find(self, name: str) -> list[tuple[float, str]]:
        donor, held = self.donor, self.donor.values[name][-60:]
        helpers = [getattr(node, "name", "") for node in donor.solution.tree.body[:-1]]
        if name in (*donor.solution.globals, *helpers, *vars(builtins)):
            return [(0, name)]
        found = {self.parameters[name]: 0.0} if name in self.parameters else {}
        for text, value in (self.visible | self.inside).items():
            if any(_is_same(value, other) for other in held):
                found.setdefault(text, 0.1 if text in self.visible else 0.2)
        if name in self.visible or "." in name and not found and name not in donor.formulas:
            found.setdefault(name, 0.3)
        if not found and name in donor.formulas:
            found |= {f"({text})": cost + 0.5 for cost, text in self.of(donor.formulas[name])[:2]}
        if not found:
            for text, value in self.visible.items():
                if value is None or held and _family(value) == _family(held[-1]):
                    found[text] = 0.7 if value is None else 0.4
        return sorted((cost, text) for text, cost in found.items())[:4]


NUMERIC = {"array", "number"}


def _family(value: Any) -> str:
    if isinstance(value, list | tuple | set | dict):
        return "collection"
    return kind_of(value)


def _rank(value: Any) -> int:
    return len(getattr(value, "shape", ()))


def _is_same(a: Any, b: Any) -> bool:
    a = getattr(a, "data", a) if isinstance(a, Tensor) else a
    if not all(isinstance(x, np.ndarray | np.number | int | float) for x in (a, b)):
        return False
    is_numeric = all(np.asarray(x).dtype.kind in "biuf" for x in (a, b))
    return is_numeric and np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-4, atol=1e-9)


def _total(choice: tuple[tuple[float, str], ...]) -> float:
    return sum(cost for cost, _ in choice)


def _values_in(statement: ast.stmt) -> Iterator[ast.expr]:
    """The statement's own expressions that compute something, without those of its body."""
    for top in ast.iter_child_nodes(statement):
        for node in ast.walk(top) if isinstance(top, ast.expr) else ():
            is_read = type(getattr(node, "ctx", ast.Load())) is ast.Load
            if is_read and isinstance(node, ast.expr) and (node is top or isinstance(node, PIECES)):
                yield node


def _is_short(statement: Any) -> bool:
    returns = any(isinstance(node, ast.Return) for node in ast.walk(statement))
    return statement.end_lineno - statement.lineno < 2 and not returns


def _is_update(statement: ast.AST) -> bool:
    """A plain assignment would only overwrite the student's own line."""
    sets = set(variables(statement, ast.Store))
    return not isinstance(statement, ast.Assign) or sets <= set(variables(statement))


def _renamed(piece: ast.AST, names: dict[str, str]) -> str:
    class Renaming(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            name = variable(node)
            return ast.Name(names[name]) if name in names else self.generic_visit(node)

    return ast.unparse(Renaming().visit(deepcopy(piece)))
