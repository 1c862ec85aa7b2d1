"""Which variables a piece of code reads and writes. An attribute of self counts as one."""

import ast
from typing import Any

ADDING = ("append", "extend", "add", "update", "insert")  # methods that write into a variable


def variable(node: ast.AST) -> str | None:
    """The name, such as x or self.x, if the node is just that."""
    if isinstance(node, ast.Attribute) and variable(node.value) == "self":
        return f"self.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def variables(node: ast.AST, context: type = ast.Load) -> list[str]:
    """Those that `node` reads, or with ast.Store those that it sets: once for each use."""
    nodes = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), context))
    return [name for name in map(variable, nodes) if name and name != "self"]


def written_by(statement: Any) -> set[str]:
    """The variables that a simple statement sets, or writes into as a[i] = x and a.append(x) do."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(_, "at"), [owner, *_])) | ast.AugAssign(owner):
            return set(_root(owner))
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in ADDING:
            return set(_root(owner))
        case ast.Assign(targets):
            owners = [part for target in targets for part in getattr(target, "elts", [target])]
            return {name for owner in owners for name in _root(owner)}
    return set()


def _root(node: Any) -> list[str]:
    if name := variable(node):
        return [name]
    return _root(node.value) if hasattr(node, "value") else []


def simple_statements(tree: ast.AST) -> list[ast.stmt]:
    return [s for s in ast.walk(tree) if isinstance(s, ast.stmt) and not hasattr(s, "body")]


def needed_in(tree: ast.AST) -> set[str]:
    """The variables that lead to a result, or to a choice of what runs."""
    simple: list[ast.AST] = [*simple_statements(tree)]
    choices: list[ast.AST] = [n.test for n in ast.walk(tree) if isinstance(n, ast.If | ast.While)]
    choices += [n.iter for n in ast.walk(tree) if isinstance(n, ast.For)]
    needed = {x for node in choices + simple if not written_by(node) for x in variables(node)}
    needed |= {a.arg for a in ast.walk(tree) if isinstance(a, ast.arg)}  # they may be written into
    for _ in simple:
        kept = (s for s in simple if written_by(s) & needed or _reaches_out(s))
        needed |= {x for statement in kept for x in variables(statement)}
    return needed


def _reaches_out(statement: ast.AST) -> bool:
    """As p.data = x does, which changes an object that the caller holds."""
    targets = (n for n in ast.walk(statement) if type(getattr(n, "ctx", None)) is ast.Store)
    return any(isinstance(n, ast.Attribute) and variable(n) is None for n in targets)
