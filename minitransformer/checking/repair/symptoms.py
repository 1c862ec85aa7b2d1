"""Signs of a slip that the source and its values show, without any edit."""

import ast
from itertools import pairwise
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.dataflow import (
    needed_in,
    simple_statements,
    variables,
    written_by,
)
from minitransformer.checking.repair.program import Program
from minitransformer.checking.repair.recording import Recording


def leftovers(program: Program, given: Any = (), owner: str = "the notebook's") -> dict[str, str]:
    """A sentence for each variable from outside that the code reads, unless it is a CONSTANT."""
    found: dict[str, str] = {}
    for node, name in sorted(program.global_reads(), key=lambda read: read[0].lineno):
        if name not in given and not (name.isupper() and len(name) > 1):
            function = program.line_of(node).function
            text = f"{function} reads {owner} `{name}`"
            is_saved = f"self.{name}" in variables(program.tree, ast.Store)
            ending = f"; did you mean `self.{name}`?" if is_saved else ", which is not its own."
            found.setdefault(name, f"On line {program.line_of(node).number}, {text}{ending}")
    return found


def used_nones(run: Recording) -> list[str]:
    """A sentence for each call that gave None, as np.add.at does, and whose result is kept."""
    calls = [n for n, value in run.last.items() if value is None and isinstance(n, ast.Call)]
    return [
        f"On line {run.program.line_of(call).number}, `{run.program.source(call.func)}` returns "
        "None, and that is used as if it were a value."
        for call in calls
        if isinstance(run.program.parents[call], ast.Assign | ast.Return | ast.For | ast.BinOp)
        and getattr(call.func, "attr", "") != "get"
    ][:1]


def lost_results(run: Recording) -> list[str]:
    """A sentence for a value that is thrown away, or that a loop's next turn overwrites."""
    program, found = run.program, []
    for node, value in run.last.items():
        statement = program.parents[node]
        place = f"On line {program.line_of(node).number},"
        if isinstance(statement, ast.Expr) and isinstance(value, np.ndarray | Tensor):
            if "out=" not in program.source(node):
                found.append(f"{place} the result is thrown away: it is a new array.")
        elif name := _changes_loop_variable(statement, run):
            found.append(f"{place} `{name}` is changed, but the loop's next turn sets it anew.")
    return found[:1]


def _changes_loop_variable(statement: Any, run: Recording) -> str | None:
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        return None
    later: list[ast.stmt] = []  # what still runs in this turn
    for inner, loop in pairwise(run.program.around(statement)):
        for block in (getattr(loop, "body", []), getattr(loop, "orelse", [])):
            later += block[block.index(inner) + 1 :] if inner in block else []
        if not isinstance(loop, ast.For):
            continue
        for name in set(variables(statement, ast.Store)) & set(variables(loop.target, ast.Store)):
            is_in_place = isinstance(statement, ast.AugAssign) and np.ndim(
                run.last.get(statement.value, 0)
            )
            if not is_in_place and not any(name in variables(s) for s in later):
                return name
    return None


def rebound_arguments(program: Program, solution: Program) -> list[str]:
    """A sentence for an argument that is given a new value, where it should be written into."""
    filled = {
        name
        for statement in simple_statements(solution.tree.body[-1])
        for name in written_by(statement) - set(variables(statement, ast.Store))
        if solution.locals_at(statement).get(name) == 0
    }
    return [
        f"On line {program.line_of(s).number}, `{name} = ...` only moves the name to a new object. "
        f"The caller's `{name}` stays as it was."
        for s in simple_statements(program.tree)
        for name in filled.intersection(variables(s, ast.Store))
    ]


def unused_results(program: Program) -> list[ast.stmt]:
    """The statements whose variables lead to no result. What is saved on self may be read later."""
    needed = needed_in(program.tree)
    return [
        statement
        for statement in simple_statements(program.tree)
        if (names := written_by(statement))
        and not any(name in needed or "." in name for name in names)
        and not isinstance(program.parents[statement], ast.ClassDef | ast.Module)
    ]


def graph_cuts(run: Recording) -> list[str]:
    """A sentence for the first place where a tensor with a gradient gives values with none."""

    def is_in_graph(node: ast.AST) -> bool:
        return isinstance(value := run.last.get(node), Tensor) and value.requires_grad

    for node, value in run.last.items():
        parts = [each for part in ast.iter_child_nodes(node) for each in [part, *_items(part)]]
        is_float = getattr(getattr(value, "dtype", None), "kind", "") == "f"
        if is_float and not is_in_graph(node) and any(map(is_in_graph, parts)):
            line = run.program.line_of(node).number
            return [f"On line {line}, `{run.program.source(node)}` leaves the graph."]
    return []


def _items(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Attribute) and node.attr not in ("shape", "ndim", "dtype"):
        return [node.value]  # as in x.detach()
    return [node.elt] if isinstance(node, ast.ListComp) else getattr(node, "elts", [])
