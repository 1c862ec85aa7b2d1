"""Which edits to try, and in what order: the likeliest slips first."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from time import perf_counter
from typing import Any

from minitransformer.checking.repair.argument_edits import argument_edits
from minitransformer.checking.repair.edits import Edit
from minitransformer.checking.repair.expression_edits import expression_edits
from minitransformer.checking.repair.program import Program
from minitransformer.checking.repair.recording import Recording
from minitransformer.checking.repair.scope import Scope
from minitransformer.checking.repair.statement_edits import statement_edits
from minitransformer.checking.repair.transplants import Donor

WORD = re.compile(r"self\.\w+|\d[\d.e]*|\w+|\*\*|//|[-+*/@%^<>=!~]=?")


def edits_of(
    run: Recording,
    may_edit: Callable[[ast.stmt], bool],
    deadline: float,
    suspicion: Mapping[ast.stmt, float] | None = None,
    solved: Recording | None = None,
) -> list[Edit]:
    """`suspicion` brings a statement's edits forward. So does a likeness to the `solved` code."""
    program, scope = run.program, Scope(run, solved.program if solved else None)
    donor, suspicion = solved and Donor(solved, scope), suspicion or {}
    edits: list[Edit] = []
    borrowed: list[Edit] = []
    enough = perf_counter() + (deadline - perf_counter()) / 4  # long code has too many to list
    for statement in sorted(_statements(program), key=lambda s: -suspicion.get(s, 0)):
        if may_edit(statement) and perf_counter() < enough:
            edits += _edits_in(statement, scope)
            borrowed += donor.edits(statement) if donor else ()
    edits += _repeated(program, edits)
    reached = {program.statement_of(node) for node in [*run.last, *run.unfinished]}
    theirs, ours = _phrases(program.text), _phrases(solved.program.text) if solved else Counter()
    wanted, unwanted = ours.keys() - theirs.keys(), theirs.keys() - ours.keys()

    def cost(edit: Edit, is_borrowed: bool) -> float:
        places = [program.statement_of(node) for node in edit.nodes]
        total = edit.cost - max(suspicion.get(place, 0) for place in places)
        total += 0 if reached.intersection(places) or edit.kind == "place" else 2
        if edit.kind == "place" or len(edit.splices) > 1 and edit.kind == "order":
            return total
        start, end, text = edit.splices[0]
        old, new = _phrases(program.text[start:end]), _phrases(text)
        gained = [] if is_borrowed else [phrase for phrase in new if phrase not in old]
        if is_borrowed and edit.kind != "gap":  # the less it changes, the likelier
            total -= max(0, 2 - 0.12 * ((old - new) + (new - old)).total())
        elif solved:
            nearer = len(wanted.intersection(gained)) + len(unwanted & old.keys() - new.keys()) / 2
            total += 0.3 * min(sum(p not in ours for p in gained), 3) - 0.3 * min(nearer, 3)
        # A variable that nothing reads is a sign of a slip, before an edit and after it.
        uses = scope.uses(places[0])
        adopted = any(uses.get(name) == 0 for name in gained)
        orphans = sum(uses.get(name) == count for name, count in old.items() if name not in new)
        return total + 1.5 * orphans - 1.5 * adopted

    edits = [edit._replace(cost=cost(edit, False)) for edit in edits]
    edits += [edit._replace(cost=cost(edit, True), kind=_kind(edit, program)) for edit in borrowed]
    return sorted(edits, key=lambda edit: edit.cost)


def _kind(borrowed: Edit, program: Program) -> str:
    """A borrowed expression may only add to the old one, or only take from it."""
    start, end, text = borrowed.splices[0]
    old, new = (Counter(WORD.findall(code)) for code in (program.text[start:end], text))
    if borrowed.kind != "expression" or old == new:
        return borrowed.kind
    return "missing" if old <= new else "extra" if new <= old else borrowed.kind


def _statements(program: Program) -> Iterator[ast.stmt]:
    for node in ast.walk(program.tree):
        is_inside = any(isinstance(n, ast.FunctionDef) for n in program.around(node))
        is_fixed = isinstance(node, ast.FunctionDef | ast.Assert | ast.Raise)
        if isinstance(node, ast.stmt) and is_inside and not is_fixed:
            yield node


def _edits_in(statement: ast.stmt, scope: Scope) -> Iterator[Edit]:
    yield from statement_edits(statement, scope)
    nodes = list(ast.iter_child_nodes(statement))
    while nodes:
        node = nodes.pop()
        if not isinstance(node, ast.stmt | ast.JoinedStr):
            nodes += ast.iter_child_nodes(node)
            if isinstance(node, ast.expr):
                yield from expression_edits(node, scope)
            if isinstance(node, ast.Call):
                yield from argument_edits(node, scope)


def _repeated(program: Program, edits: list[Edit]) -> list[Edit]:
    """The same edit wherever it fits: in a statement or a function, or in lines that look alike."""
    groups: dict[Any, dict[Any, Edit]] = defaultdict(dict)
    forms: dict[ast.AST, Any] = {}  # the place of each node in a statement of its form
    for statement in _statements(program):
        form = tuple(map(type, nodes := list(ast.walk(statement))))
        forms |= {node: (form, i) for i, node in enumerate(nodes) if not hasattr(statement, "body")}
    for edit in (edit for edit in edits if len(edit.splices) == 1):
        (start, end, text), node = edit.splices[0], edit.nodes[0]
        old = program.text[start:end]
        if node in forms:
            before, after = Counter(WORD.findall(old)), Counter(WORD.findall(text))
            change = frozenset((before - after).items()), frozenset((after - before).items())
            groups[forms[node], edit.kind, change].setdefault(node, edit)
        if edit.kind == "extra" and isinstance(node, ast.BinOp):  # one factor, wherever it stands
            dropped = Counter(WORD.findall(old)) - Counter(WORD.findall(text))
            groups[frozenset(dropped.items())].setdefault(node, edit)
        if edit.cost <= 3.5:
            # axis=1 is not any 1, and a keyword suits only calls of the same kind.
            role = getattr(program.parents[node], "arg", None)
            called = getattr(getattr(node, "func", None), "attr", None)
            for region in program.around(program.statement_of(node)):
                groups[region, role, old, text][node] = edit
                if called:
                    groups[region, called, old, text][node] = edit
    return [
        Edit(
            alike[0].kind,
            alike[0].cost + (6 if _merges_variables(alike) else 0.5),
            tuple(edit.nodes[0] for edit in alike),
            tuple(edit.splices[0] for edit in alike),
        )
        for group in groups.values()
        if len(alike := list(group.values())) > 1
    ]


def _merges_variables(edits: list[Edit]) -> bool:
    """A variable renamed where it is set and where it is read changes many right lines."""
    uses = {type(getattr(edit.nodes[0], "ctx", None)) for edit in edits}
    return edits[0].kind == "variable" and uses >= {ast.Load, ast.Store}


@lru_cache(maxsize=1000)
def _phrases(text: str) -> Counter[Any]:
    """The words of some code, and its pairs of words."""
    words = WORD.findall(text)
    return Counter([*words, *pairwise(word.removeprefix("self.") for word in words)])
