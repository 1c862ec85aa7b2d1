"""Edits inside one expression."""

import ast
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from minitransformer.checking.repair.dataflow import variable
from minitransformer.checking.repair.edits import Edit, Splice
from minitransformer.checking.repair.scope import Scope

Changes = Iterator[tuple[str, float, str]]  # the kind, the cost, and the node's new text

CONFUSED = """
    T mT | sum mean | max min sum | max maximum | min minimum | maximum minimum | sin cos | exp log
    log log2 log10 | argmax argmin max argsort | zeros ones empty | zeros_like ones_like copy
    tril triu | append extend add insert | vstack hstack stack concatenate column_stack | std var
    flatten ravel
    repeat tile | reshape transpose swapaxes | view reshape | permute transpose | sort argsort
    floor ceil round int | any all | shape size ndim | data grad | keys values items | sqrt square
    dot outer multiply | list tuple set sorted reversed | len sum | pop popleft | cumsum cumprod
    prod sum mean | softmax log_softmax | range arange | ndindex ndenumerate | zip enumerate
"""
FAMILIES = [part.split() for line in CONFUSED.splitlines() for part in line.split("|")]
AXES = ["-1", "0", "1", "-2", "2", "3", "None", "(0, 1)", "(1, 2)", "(1, 3)", "(0, 2)"]
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.MatMult: "@"}
OPERATORS |= {ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**", ast.BitXor: "^"}
OPERATORS |= {ast.BitAnd: "&", ast.BitOr: "|"}
COMPARISONS = ["<", "<=", ">", ">=", "==", "!=", "in", "not in", "is", "is not"]

# What may have been left off a value: for each kind of value, the kind of slip and its templates.
ARITHMETIC: list[tuple[str, float, str]] = [
    ("sign", 2.5, "-#"),
    ("missing", 3.5, "# ** 0.5; # ** 2; 1 / #; 2 * #; # / 2; 1 - #; abs(#); np.exp(#); np.log(#)"),
]
WRAPPINGS: dict[str, list[tuple[str, float, str]]] = {
    "array": [
        *ARITHMETIC,
        ("transpose", 2, "#.T; #.mT; #.swapaxes(1, 2)"),
        ("copy", 1.5, "#.copy()"),
        ("shape", 2.5, "#[:, None]; #[..., None]; #[None]; #[:, None, :]; #[:, None, :, None]"),
        ("shape", 3, "#.ravel(); #.reshape(-1, #.shape[-1]); #.squeeze()"),
        ("missing", 3.5, "#.sum(); #.sum(axis=0); #.sum(axis=1); #.sum(axis=-1, keepdims=True)"),
        ("index", 3.5, "#[::-1]; #[0]; #[-1]; #[1:]; #[:-1]"),
        ("type", 3.5, "#.astype(bool); #.astype(float); #.data; #.tolist()"),
        ("condition", 3.5, "~#; # > 0"),
    ],
    "number": [
        *ARITHMETIC,
        ("index", 2.5, "# + 1; # - 1; # // 2"),
        ("type", 4, "int(#); [#]; range(#); round(#)"),
    ],
    "sequence": [
        ("copy", 1.5, "#.copy()"),
        ("order", 2.5, "#[::-1]; sorted(#)"),
        ("index", 3, "#[0]; #[-1]; #[1]; #[1:]; #[:-1]"),
        ("type", 3, "tuple(#); list(#); np.array(#); len(#); sum(#)"),
    ],
    "object": [("type", 3, "list(#); tuple(#); #.items(); #.values(); #.copy()")],
    "function": [("result", 3.5, "#()")],
    "flag": [("condition", 2.5, "not #")],
}


def expression_edits(node: Any, scope: Scope) -> Iterator[Edit]:
    start, end = scope.program.span(node)
    parent = scope.program.parents[node]
    is_bare = isinstance(node, ast.Slice) or type(getattr(node, "ctx", None)) is ast.Store
    is_bare = is_bare or isinstance(node, ast.Tuple) and getattr(parent, "slice", None) is node
    for changes in (_renamed, _wrapped, _unwrapped, _operators, _constants, _reordered, _sliced):
        for kind, cost, text in changes(node, parent, scope):
            text = text if is_bare or text.replace(".", "").isidentifier() else f"({text})"
            yield Edit(kind, cost, (node,), (Splice(start, end, text),))
    # These replace only a word, so that the same edit elsewhere can be recognised.
    if isinstance(node, ast.Attribute) and not variable(node):
        for kind, cost, name in _confused(node.attr, scope):
            yield Edit(kind, cost, (node,), (Splice(end - len(node.attr), end, name),))


def _renamed(node: Any, parent: Any, scope: Scope) -> Changes:
    kind, old = scope.kind(node), variable(node)
    if old is None or old == "self":
        return
    if kind == "function" and "." not in old:
        for _, cost, name in _confused(old, scope, anything=False):
            yield from [("function", cost, name), ("function", cost, f"np.{name}")]
        yield "function", 2, f"np.{old}"
        if old in scope.globals:
            return
    owner = variable(getattr(getattr(parent, "func", None), "value", parent))  # no a.append(a)
    for name in scope.at(node, kind):
        if name not in (old, owner):
            is_twin = name.removeprefix("self.") == old.removeprefix("self.")
            yield "variable", 0 if is_twin else 2, name
    if kind in (None, "number") and type(node.ctx) is ast.Load:
        yield from (("variable", 3, length) for length in _lengths(node, scope))
    if kind == "number" and getattr(getattr(parent, "func", None), "attr", "") == "reshape":
        yield "index", 1.5, "-1"
    if kind is None and "." not in old:
        yield "function", 3, f"np.{old}"


def _lengths(node: ast.AST, scope: Scope) -> list[str]:
    arrays, sequences = (scope.at(node, kind) for kind in ("array", "sequence"))
    widths = [f"{x}.shape[-1]" for x in arrays]
    return widths + [f"len({x})" for x in sorted({*arrays, *sequences})]


def _confused(old: str, scope: Scope, anything: bool = True) -> Changes:
    near = {name for family in FAMILIES if old in family for name in family}
    kind = "transpose" if old in ("T", "mT", "transpose", "swapaxes") else "function"
    yield from ((kind, 1.5, name) for name in sorted(near - {old}))
    if anything:
        yield from (("function", 4, name) for name in sorted(scope.attributes - near - {old}))


def _wrapped(node: Any, parent: Any, scope: Scope) -> Changes:
    kind, text = scope.kind(node), scope.text(node)
    is_called = getattr(parent, "func", None) is node
    if is_called or isinstance(node, ast.Constant | ast.Slice) or text in ("self", *scope.globals):
        return
    if getattr(parent, "attr", "") == "shape":  # a length is mended by its index
        return
    statement = scope.program.statement_of(node)
    is_first = scope.program.span(node)[0] == scope.program.span(statement)[0]
    if is_first or type(getattr(node, "ctx", None)) is ast.Store:  # as the list in a.append(x)
        return
    # A slip in what a variable holds is better mended where it is set.
    is_set_above = scope.program.locals_at(node).get(text, 0) > 0
    later = 1.2 if is_set_above and isinstance(statement, ast.Return) else 0
    for slip, cost, templates in WRAPPINGS.get(kind or "array", []):
        yield from ((slip, cost + later, each.replace("#", text)) for each in templates.split("; "))
    if getattr(parent, "test", None) is node or isinstance(parent, ast.BoolOp):
        yield "condition", 1, f"{text} is not None"
    if kind in ("array", "number"):
        others = scope.at(node, "array", "number")
        for operator, cost in (("*", 4.5), ("/", 5), ("+", 5), ("-", 5)):
            yield from (("missing", cost + later, f"{text} {operator} {name}") for name in others)
        is_whole = isinstance(parent, ast.stmt | ast.Tuple | ast.Call)
        for length in _lengths(node, scope) if is_whole else ():
            yield "missing", 5, f"{text} / {length}"
            yield "missing", 5, f"{text} / {length} ** 0.5"
            yield "missing", 5.5, f"{text} * {length} ** 0.5"
        for name in scope.at(node, "function"):
            yield "missing", 4, f"{name}({text})"
    if isinstance(node, ast.Call):
        yield "result", 4, f"lambda h: {text}"


def _unwrapped(node: Any, parent: Any, scope: Scope) -> Changes:
    parts: list[Any] = []
    if isinstance(node, ast.Call):
        parts = [*node.args, *([node.func.value] if isinstance(node.func, ast.Attribute) else [])]
    elif isinstance(node, ast.Attribute | ast.Subscript) and not variable(node):
        parts = [node.value] if getattr(parent, "func", None) is not node else []
    elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.List):
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    kind = "sign" if isinstance(getattr(node, "op", None), ast.USub) else "extra"
    kind = "transpose" if getattr(node, "attr", "") in ("T", "mT") else kind
    for part in parts:
        if scope.kind(part) != "function":
            yield kind, 2.5, scope.program.source(part)
    if parts or isinstance(node, ast.Compare):
        yield from (("expression", 4.5, name) for name in scope.at(node, scope.kind(node)))
    if isinstance(node, ast.Call) and variable(node.func) == "len" and node.args:
        axes = (f"{scope.text(node.args[0])}.shape[{axis}]" for axis in (-1, -2, 1))
        yield from (("axis", 2, text) for text in axes)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield "condition", 1, f"{scope.text(node.operand)} is None"


def _operators(node: Any, parent: Any, scope: Scope) -> Changes:
    if isinstance(node, ast.BinOp) and (old := OPERATORS.get(type(node.op))):
        left, right = scope.text(node.left), scope.text(node.right)
        is_one = getattr(node.right, "value", None) == 1  # n * 1 would only drop the term
        for new in "+-" if is_one else OPERATORS.values():
            # A power of a power of integers could take all the time that there is.
            if new != old and (new != "**" or isinstance(node.right, ast.Constant)):
                kind = "sign" if {old, new} == {"+", "-"} else "operator"
                yield kind, 2 if new in "+-*/@" else 3, f"{left} {new} {right}"
        if old not in "+*":
            yield "order", 2, f"{right} {old} {left}"
        if old == "@":
            yield "transpose", 2.5, f"{right}.mT @ {left}"
            yield "transpose", 2.5, f"{right} @ {left}.mT"
            yield "transpose", 3, f"{left}.mT @ {right}.mT"
        yield from _regrouped(node, old, scope)
    if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
        inner = node.args[0]  # np.sqrt(v + eps) for np.sqrt(v) + eps
        if isinstance(inner, ast.BinOp) and (old := OPERATORS.get(type(inner.op))):
            left, right = scope.text(inner.left), scope.text(inner.right)
            yield "brackets", 2.5, f"{scope.text(node.func)}({left}) {old} {right}"
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        left, right = scope.text(node.left), scope.text(node.comparators[0])
        yield from (("condition", 2, f"{left} {new} {right}") for new in COMPARISONS)
    if isinstance(node, ast.BoolOp):
        for word in ("and", "or", "&"):
            yield "condition", 2, f" {word} ".join(scope.text(part) for part in node.values)


def _regrouped(node: ast.BinOp, outer: str, scope: Scope) -> Changes:
    """Brackets moved: of operators, and of a call such as np.sqrt(v) + eps."""
    left, right = scope.text(node.left), scope.text(node.right)
    if isinstance(node.left, ast.BinOp) and (inner := OPERATORS.get(type(node.left.op))):
        a, b = scope.text(node.left.left), scope.text(node.left.right)
        if (inner, outer) != ("**", "**"):
            yield "brackets", 2, f"{a} {inner} ({b} {outer} {right})"
            yield "brackets", 3, f"({a} {outer} {right}) {inner} {b}"
    if isinstance(node.right, ast.BinOp) and (inner := OPERATORS.get(type(node.right.op))):
        a, b = scope.text(node.right.left), scope.text(node.right.right)
        yield "brackets", 2, f"({left} {outer} {a}) {inner} {b}"
    if isinstance(node.left, ast.Call) and len(node.left.args) == 1 and not node.left.keywords:
        function, x = scope.text(node.left.func), scope.text(node.left.args[0])
        yield "brackets", 2.5, f"{function}({x} {outer} {right})"


def _constants(node: Any, parent: Any, scope: Scope) -> Changes:
    text = scope.program.source(node)
    if getattr(parent, "arg", None) == "axis":
        yield from (("axis", 1.5, axis) for axis in AXES if axis != text)
    number = node.operand if isinstance(node, ast.UnaryOp) else node
    if not isinstance(number, ast.Constant) or isinstance(parent, ast.UnaryOp):
        return
    if isinstance(number.value, bool):
        yield "constant", 2, str(not number.value)
    elif isinstance(number.value, int | float) and text.lstrip("-")[0].isdigit():
        x, called = ast.literal_eval(node), getattr(getattr(parent, "func", None), "attr", "")
        kind = "index" if isinstance(parent, ast.Subscript) else "constant"
        kind = "axis" if called in ("sum", "mean", "swapaxes", "expand_dims") else kind
        near = [x + 1, x - 1, -x, 0, 1, -1, 2, 0.5, -0.5, 2 * x, x / 2, 10 * x]
        for new in (new for new in dict.fromkeys(near) if new != x):
            # A 0 in a product or a power does not mend a term, but switches it off.
            yield kind, 4.5 if new == 0 and isinstance(parent, ast.BinOp) else 2.2, repr(new)
        yield from (("constant", 3, name) for name in scope.at(node, "number"))
        yield from (("constant", 4, new) for new in [*_lengths(node, scope), "-np.inf"])
    if not isinstance(number.value, str):
        yield from (("variable", 3.5, name) for name in scope.at(node, "array", "flag"))
    else:
        texts = (n.value for n in ast.walk(scope.program.tree) if isinstance(n, ast.Constant))
        yield from (("variable", 2, repr(text)) for text in set(texts) if isinstance(text, str))


def _reordered(node: Any, parent: Any, scope: Scope) -> Changes:
    if isinstance(node, ast.Tuple) and len(node.elts) == 1:  # a comma too many
        yield "type", 1, scope.text(node.elts[0])
    if isinstance(node, ast.Tuple | ast.List) and len(node.elts) > 1:
        parts = [scope.text(part) for part in node.elts]
        fewer = combinations(parts, len(parts) - 1)
        more = ([*parts, name] for name in scope.at(node, "array"))
        options = [("order", 1.5, orders(parts)), ("extra", 4, fewer), ("missing", 4, more)]
        for kind, cost, lists in options:
            for texts in map(", ".join, lists):
                yield kind, cost, f"[{texts}]" if isinstance(node, ast.List) else texts


def orders(parts: list[str]) -> Iterator[tuple[str, ...]]:
    if len(parts) <= 4:
        yield from list(permutations(parts))[1:]
    else:
        for i, j in combinations(range(len(parts)), 2):
            yield tuple(parts[{i: j, j: i}.get(k, k)] for k in range(len(parts)))


def _sliced(node: Any, parent: Any, scope: Scope) -> Changes:
    if isinstance(node, ast.Slice):
        low, high, step = (scope.text(x) if x else "" for x in (node.lower, node.upper, node.step))
        for new in ("1:", ":-1", ":", "-1", f"{high}:{low}:{step}", f":{high}", f"{low}::{step}"):
            yield "index", 2, new
        yield from (("index", 3.5, f"{low}:{name}") for name in scope.at(node, "number"))
    if isinstance(parent, ast.Subscript) and parent.slice is node:
        text = scope.program.source(node)
        yield from (("axis", 2.5, f"{before}, {text}") for before in (":", "...", "0"))
