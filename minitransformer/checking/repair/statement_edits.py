"""Edits of whole statements: what kind each is, and where it stands."""

import ast
from collections.abc import Iterator
from itertools import combinations, product
from textwrap import dedent, indent
from typing import Any

from minitransformer.checking.repair.dataflow import variable, variables
from minitransformer.checking.repair.edits import Edit, Splice
from minitransformer.checking.repair.expression_edits import OPERATORS
from minitransformer.checking.repair.program import Program
from minitransformer.checking.repair.scope import Scope


def statement_edits(node: Any, scope: Scope) -> Iterator[Edit]:
    start, end = scope.program.span(node)
    for kind, cost, text in _rewritten(node, scope):
        yield Edit(kind, cost, (node,), (Splice(start, end, text),))
    yield from _moved(node, scope.program)
    yield from _exchanged(node, scope.program)


def _rewritten(node: Any, scope: Scope) -> Iterator[tuple[str, float, str]]:
    program = scope.program
    text, margin = program.source(node), "\n" + " " * node.col_offset
    if not isinstance(node, ast.Return | ast.FunctionDef):
        yield "needless", 3, "pass"
    if isinstance(node, ast.AugAssign) and (old := OPERATORS.get(type(node.op))):
        target, value = program.source(node.target), program.source(node.value)
        yield "copy", 1.5, f"{target} = {target} {old} ({value})"
        yield "operator", 2, f"{target} = {value}"
        yield from (("operator", 2, f"{target} {new}= {value}") for new in [*"+-*/", "//"])
    if isinstance(node, ast.Assign):
        target, value = program.source(node.targets[0]), program.source(node.value)
        yield from (("operator", 2, f"{target} {new}= {value}") for new in "+-*")
        yield "result", 2.5, value
        yield "copy", 2.5, margin.join(f"{program.source(x)} = {value}" for x in node.targets)
        if isinstance(node.targets[0], ast.Name):
            yield from (("result", 3, f"{target}{part} = {value}") for part in (".data", "[:]"))
            yield "result", 2.5, f"{target} = self.{target} = {value}"
    if isinstance(node, ast.Assign | ast.AugAssign):
        place = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(place, ast.Subscript):
            owner, key = program.source(place.value), program.source(place.slice)
            yield "operator", 2.5, f"{target} = {owner}.get(({key}), 0) + ({value})"
            yield "operator", 2.5, f"np.add.at({owner}, ({key}), {value})"
    if isinstance(node, ast.Expr):
        yield "result", 1.5, f"return {text}"
        tests = [*scope.at(node, "sequence")]
        tests += map(
            " not in ".join, product(variables(node), scope.at(node, "sequence", "object"))
        )
        yield from (("guard", 6.5, f"if {test}: {text}") for test in tests)
        yield from (("result", 2, f"{name} = {text}") for name in scope.at(node))
    if isinstance(node, ast.Return):
        yield from (("statement", 3, word) for word in ("break", "continue"))
        yield "statement", 3, text.removeprefix("return").strip() or "pass"
        calls = [s for s in ast.walk(program.parents[node]) if isinstance(s, ast.Expr)]
        yield from (("gap", 3, f"{program.source(call)}{margin}{text}") for call in calls)
    if isinstance(node, ast.Break | ast.Continue | ast.Pass):
        yield from (("statement", 2, word) for word in ("break", "continue", "return"))
    if isinstance(node, ast.If) and text.startswith("if "):
        yield "statement", 2.5, f"while{text[2:]}"
        yield "condition", 3, f"if True{text[text.index(':' + margin) :]}"
    if isinstance(node, ast.While):
        yield "statement", 3, f"if{text[5:]}"
    if any(isinstance(loop, ast.While) for loop in program.around(program.parents[node])):
        counters = product(scope.at(node, "number"), (1, 2))
        yield from (("gap", 3, f"{text}{margin}{x} += {n}") for x, n in counters)
        yield from (("gap", 3, f"{text}{margin}{x}.pop()") for x in scope.at(node, "sequence"))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.BinOp):  # i + 2 for i += 2
        yield "result", 1, f"{program.source(node.value.left)} = {text}"
    function = program.parents[node]
    is_last = isinstance(function, ast.FunctionDef) and function.body[-1] is node
    if is_last and not isinstance(node, ast.Return):
        names = {*scope.at(node), *variables(node, ast.Store)}
        yield from (("return", 2, f"{text}{margin}return {name}") for name in sorted(names))


def _moved(node: Any, program: Program) -> Iterator[Edit]:
    """Before or after any other statement of the function, at that statement's depth."""
    functions = [f for f in program.around(program.parents[node]) if isinstance(f, ast.FunctionDef)]
    start, end = program.span(node)
    text, inside = dedent(" " * node.col_offset + program.source(node)), set(ast.walk(node))
    if text.startswith("elif"):
        return
    for other in (s for f in functions[-1:] for top in f.body for s in ast.walk(top)):
        if isinstance(other, ast.stmt) and other not in inside:
            margin, (before, after) = " " * other.col_offset, program.span(other)
            block = indent(text, margin)
            for place, new in ((before, f"{block.lstrip()}\n{margin}"), (after, f"\n{block}")):
                if isinstance(node, ast.Return) and place < start:  # that would only skip code
                    continue
                lines = program.text.count("\n", min(place, end), max(place, start))
                cost = 2.5 + 0.3 * lines + (other.col_offset == node.col_offset)
                splices = (Splice(start, end, "pass"), Splice(place, place, new))
                yield Edit("place", cost, (node,), splices)


def _exchanged(node: Any, program: Program) -> Iterator[Edit]:
    """Two variables, each in the other's places."""
    owner = program.parents[node]
    regions = [] if hasattr(node, "body") else [[node]]
    block = getattr(owner, "body", [])
    regions += [block[i : i + 2] for i, each in enumerate(block[:-1]) if each is node]
    for region in regions:
        yield from _exchanged_in(region, program)


def _exchanged_in(statements: list[Any], program: Program) -> Iterator[Edit]:
    nodes = (n for s in statements for n in ast.walk(s) if type(getattr(n, "ctx", 0)) is ast.Load)
    uses = [(name, n) for n in nodes if (name := variable(n)) and name != "self"]
    for a, b in combinations(sorted({name for name, _ in uses} - program.globals.keys()), 2):
        other = {a: b, b: a}
        places = [(n, Splice(*program.span(n), other[name])) for name, n in uses if name in other]
        yield Edit("order", 1.5 + len(statements) ** 2, *zip(*places, strict=True))
