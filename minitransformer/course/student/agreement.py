"""How far the values in a student's code agree with those in the solution.

The two may name and order their steps differently, so a value agrees if the solution has it
anywhere. From a wrong result we walk back, through the lines that made it, to values that agree.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minitransformer.checking.repair.dataflow import variable, variables, written_by
from minitransformer.checking.repair.recording import Recording, Step


class Agreement(NamedTuple):
    right: list[ast.stmt]
    wrong: list[ast.stmt]  # from top to bottom
    unchecked: list[ast.stmt]  # those that they rely on, and whose values prove nothing


class _Values:
    def __init__(self, values: Iterable[Any]) -> None:
        by_shape = defaultdict(list)
        self.counts: set[Any] = set()
        for value in values:
            self.counts |= {value} if isinstance(value, int | np.integer) else set()
            for x in _arrays(value):
                by_shape[x.shape].append(x.ravel())
        self.rows = {shape: np.array(rows, float) for shape, rows in by_shape.items()}

    def has(self, value: Any, exactly: bool = False) -> bool:
        """Unless `exactly`, an array may be transposed, or have its batch axes laid out as rows."""
        if isinstance(value, int | np.integer):
            return value in self.counts
        return all(
            np.abs(x).max() > 1e-9  # rounding errors all look alike
            and any(
                np.isclose(rows, form.ravel(), rtol=1e-4, atol=1e-9).all(axis=1).any()
                for form in ([x, x.mT] if x.ndim > 1 and not exactly else [x])
                for shape, rows in self.rows.items()
                if shape == form.shape or not exactly and _lie_alike(form.shape, shape)
            )
            for x in _arrays(value)
        )


def agreement(theirs: Recording, ours: Recording) -> Agreement:
    program, steps = theirs.program, _latest_steps(theirs)
    known = _Values(step.value for step in ours.steps)
    results = _Values(step.value for step in _results(ours, ours.steps, ours))
    # A variable is excused if a right value is computed from it: the student took another way.
    computed = [step for step in steps if isinstance(step.node, ast.BinOp | ast.Call)]
    verdicts = [(node, _is_telling(value) and known.has(value)) for node, value in computed]
    always_right = {node for node, _ in verdicts} - {node for node, right in verdicts if not right}
    untelling = {variable(node) for node, x in steps if _arrays(x) and not _is_telling(x)}
    excused: set[str] = set()

    # A result must be one of the solution's results. It is wrong even if that has it on its way.
    last = _results(theirs, steps, ours)
    ends = [node for node, value in last if not results.has(value, exactly=True)]
    wrong = {program.statement_of(node) for node in ends if not variable(node)}
    returned = set(map(variable, ends))
    needed = {name for node in [*ends, *theirs.unfinished[-1:]] for name in variables(node)}
    compared, doubted = set(), set()
    unchecked: set[ast.stmt] = set()
    for step in reversed(steps):
        statement = program.statement_of(step.node)
        is_step = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr)
        vouched = set(variables(step.node)) - untelling if step.node in always_right else set()
        if not is_step or program.parents[step.node] is not statement:
            excused |= vouched
            continue
        sets, value = written_by(statement), step.value
        if isinstance(statement, ast.Expr):  # what a.append(x) adds
            value = theirs.last.get([step.node, *getattr(step.node, "args", [])][-1])
        compared |= {statement} if _arrays(value) else set()
        is_right = known.has(value) and not (sets & returned and _arrays(value))
        doubted |= set() if is_right else {statement}
        is_settled = is_right and _arrays(value) or sets <= excused - returned
        if sets & needed and not is_settled:
            needed |= set(variables(step.node))
            is_blank = "empty" in program.source(step.node)
            (unchecked if is_right or is_blank else wrong).add(statement)
        elif sets & needed and any(sets & written_by(later) for later in wrong - {statement}):
            unchecked.add(statement)  # any value can be wrong as the start of a sum
        returned -= sets
        excused = excused - set(variables(statement, ast.Store)) | vouched  # above, x is another x
    unchecked = {s for s in unchecked - wrong if not _only_renames(s)}
    parts = (compared - doubted - unchecked, wrong, unchecked)
    return Agreement(*(sorted(part, key=program.span) for part in parts))


def _only_renames(statement: Any) -> bool:
    value = statement.value
    return all(map(variable, value.elts if isinstance(value, ast.Tuple) else [value]))


def _latest_steps(run: Recording) -> list[Step]:
    """Those of the latest call of each function, which is the call that failed."""
    starts = {node: start for function, start in run.began.items() for node in ast.walk(function)}
    return [step for i, step in enumerate(run.steps) if i >= starts.get(step.node, i + 1)][-1000:]


def _results(run: Recording, steps: list[Step], ours: Recording) -> list[Step]:
    """The values that the exercise itself returns, and not its helpers."""
    names = {f.name for f in ast.walk(ours.program.tree.body[-1]) if isinstance(f, ast.FunctionDef)}
    parts = set()
    for statement in ast.walk(run.program.tree):
        if isinstance(statement, ast.Return) and run.program.line_of(statement).function in names:
            value = statement.value
            parts |= set(value.elts if isinstance(value, ast.Tuple) else [value])
    return [step for step in steps if step.node in parts]


def _arrays(value: Any) -> list[np.ndarray]:
    parts = value if isinstance(value, list) else [value]
    arrays = [np.asarray(x) for x in parts if isinstance(x, np.ndarray | float | np.floating)]
    arrays = [x for x in arrays if x.dtype.kind in "biuf" and x.size]
    return [x for x in arrays if x.any() and not (x == 1).all()]  # fresh zeros say nothing


def _is_telling(value: Any) -> bool:
    return any(x.dtype.kind == "f" and np.abs(x).max() > 1e-9 for x in _arrays(value))


def _lie_alike(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    a, b = (tuple(n for n in shape if n != 1) for shape in (a, b))
    shortest = min(len(a), len(b))
    return np.prod(a) == np.prod(b) and (
        a == b or shortest == 1 or shortest == 2 and a[-1] == b[-1]
    )
