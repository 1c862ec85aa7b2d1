"""Reading and editing Python text, so that every comment and line stays as it was typed."""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from minitransformer.checking.repair.definitions import first_line, global_names

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Unfit(Exception):
    """An answer cannot go into the project. The text says why."""


class Statement(NamedTuple):
    node: ast.stmt
    text: str  # with the comments above it

    @property
    def binds(self) -> set[str]:
        symbols = symtable.symtable(self.text, "<project>", "exec").get_symbols()
        return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}

    @property
    def reads(self) -> set[str]:
        return global_names(self.text)


def statements(code: str) -> list[Statement]:
    lines, start, end = code.split("\n"), 0, 0
    found: list[Statement] = []
    for node in ast.parse(code).body:
        if first_line(node) <= end:  # after a semicolon: the two go together
            found.pop()
        else:
            start = end
        end = node.end_lineno or 0
        found.append(Statement(node, "\n".join(lines[start:end]).lstrip("\n")))
    return found


def replaced(code: str, edits: Iterable[tuple[Any, str]]) -> str:
    """`code` with new text for some of its nodes."""
    lines = code.encode().split(b"\n")  # columns are counted in bytes
    for node, text in sorted(edits, key=lambda edit: (-edit[0].lineno, -edit[0].col_offset)):
        first, last = node.lineno - 1, node.end_lineno - 1
        new = lines[first][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [new]
    return b"\n".join(lines).decode()


def renamed(code: str, old: str, new: str) -> str:
    """`code` with another name for one of its globals. A local variable of that name stays."""
    tree = ast.parse(code)
    code = replaced(code, [(node, new) for node in global_uses(tree) if node.id == old])
    lines = code.split("\n")
    places = [node.lineno for node in tree.body if getattr(node, "name", None) == old]
    places += [node.lineno for node in ast.walk(tree) if isinstance(node, ast.Global)]
    for place in places:  # the tree gives no column for these names
        lines[place - 1] = re.sub(rf"\b{old}\b", new, lines[place - 1], count=1)
    code = "\n".join(lines)
    if any(old in each.binds | each.reads for each in statements(code)):
        raise Unfit(f"the name `{old}` is taken in the project, and could not be changed")
    return code


def global_uses(node: Any, hidden: frozenset[str] = frozenset()) -> Iterator[ast.Name]:
    """Each name under `node` that means a global. `hidden` holds the local names around it."""
    if isinstance(node, ast.Name) and node.id not in hidden:
        yield node
    inside: list[Any] = []
    if isinstance(node, ast.ClassDef):  # its attributes are hidden from its methods
        attributes: set[str] = set()
        for child in ast.iter_child_nodes(node):
            is_method = isinstance(child, FUNCTIONS)
            uses = global_uses(child, hidden if is_method else hidden | attributes)
            yield from (x for x in uses if is_method or isinstance(x.ctx, ast.Load))
            attributes |= _assigned([child])
        return
    if isinstance(node, FUNCTIONS):
        inside = node.body if isinstance(node.body, list) else [node.body]
        own = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)} | _assigned(inside)
    elif isinstance(node, COMPREHENSIONS):
        inside, own = list(ast.iter_child_nodes(node)), _assigned(node.generators)
        yield from (x for x in global_uses(node.generators[0].iter, hidden) if x.id in own)
    for child in ast.iter_child_nodes(node):
        yield from global_uses(child, hidden | own if child in inside else hidden)


def _assigned(nodes: Iterable[Any]) -> set[str]:
    """The local names that these statements make. Imports are not counted."""
    names, declared, to_do = set(), set(), list(nodes)
    while to_do:
        node = to_do.pop()
        if isinstance(node, ast.Global):
            declared |= set(node.names)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif not isinstance(node, FUNCTIONS + COMPREHENSIONS):
            to_do += ast.iter_child_nodes(node)
    return names - declared
