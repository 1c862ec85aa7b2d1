"""Edits of the arguments of a call."""

import ast
from collections.abc import Iterator
from itertools import combinations

from minitransformer.checking.repair.edits import Edit, Splice
from minitransformer.checking.repair.expression_edits import AXES, orders
from minitransformer.checking.repair.scope import Scope

REDUCTIONS = {"sum", "mean", "max", "min", "var", "std", "prod", "argmax", "norm"}
TAKE_AXIS = {"concatenate", "stack", "append", "delete", "repeat", "cumsum", "sort", "argsort"}
KEYWORDS = {"ddof=1", "reverse=True", "dtype=float", "dtype=bool"}
PYTORCH = {"dim": "axis", "keepdim": "keepdims"}


def argument_edits(node: ast.Call, scope: Scope) -> Iterator[Edit]:
    program, name = scope.program, getattr(node.func, "attr", "")
    given = [scope.text(x) for x in node.args]
    keywords = {keyword.arg: ast.unparse(keyword) for keyword in node.keywords}
    opening = program.text.index("(", program.span(node.func)[1]) + 1
    closing = program.span(node)[1] - 1

    def added(kind: str, cost: float, text: str) -> Edit:
        comma = ", " if given or keywords else ""
        return Edit(kind, cost, (node,), (Splice(closing, closing, comma + text),))

    def called_with(kind: str, cost: float, *texts: str, without: str | None = "") -> Edit:
        texts += tuple(text for key, text in keywords.items() if key != without)
        return Edit(kind, cost, (node,), (Splice(opening, closing, ", ".join(texts)),))

    if name in REDUCTIONS and "keepdims" not in keywords:
        yield added("shape", 1, "keepdims=True")
    if name in REDUCTIONS | TAKE_AXIS and "axis" not in keywords:
        yield from (added("axis", 2, f"axis={axis}") for axis in AXES[:5])
        yield from (added("axis", 2, f"axis={axis}, keepdims=True") for axis in AXES[:3])
    for text in sorted(scope.keywords | KEYWORDS):
        if text.partition("=")[0] not in keywords:
            yield added("argument", 4, text)
    for keyword in node.keywords:
        kind = "shape" if keyword.arg == "keepdims" else "argument"
        yield called_with(kind, 2.5, *given, without=keyword.arg)
        if (old := keyword.arg or "") in PYTORCH:
            start, _ = program.span(keyword)
            yield Edit("spelling", 1, (node,), (Splice(start, start + len(old), PYTORCH[old]),))

    for place in range(len(given) + 1):
        for extra in [*scope.at(node), "0", "1"]:
            cost = 3 if place == len(given) else 4.5
            yield called_with("argument", cost, *given[:place], extra, *given[place:])
    if given:
        yield from (called_with("order", 1.8, *order) for order in orders(given))
        yield from (called_with("argument", 3, *x) for x in combinations(given, len(given) - 1))
        yield called_with("argument", 3, f"({', '.join(given)},)")
        yield called_with("argument", 3, f"*{given[0]}", *given[1:])
