"""Habits that pass the check, and cause trouble later."""

import ast
import copy
import inspect
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import wraps
from typing import Any

import numpy as np

from minitransformer.checking.repair.program import program_of
from minitransformer.checking.repair.recording import Recording
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.student.stages import plain_modes
from minitransformer.ops import Op


def noting_changes(function: Callable[..., Any], notes: dict[str, None]) -> Callable[..., Any]:
    """`function`, now adding a note when it changes its caller's list, dictionary or array."""

    @wraps(function)
    def watched(*arguments: Any, **options: Any) -> Any:
        before = [copy.copy(x) if isinstance(x, list | dict | np.ndarray) else x for x in arguments]
        result = function(*arguments, **options)
        for place, (old, new) in enumerate(zip(before, arguments, strict=True)):
            if old is not new and not _same(old, new):
                name = [*inspect.signature(function).parameters][: place + 1][-1]
                text = f"It changes its argument `{name}`, which its caller may still need."
                notes[f"{text} Work on a copy."] = None
        return result

    return watched


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):  # a step there and back again may leave some rounding
        return a.shape == b.shape and (np.array_equal(a, b) or np.allclose(a, b, 1e-12, 1e-12))
    a, b = ([*x, *x.values()] if isinstance(x, dict) else x for x in (a, b))
    return list(map(id, a)) == list(map(id, b))


def float64_notes(exercise: Exercise, work: Any) -> list[str]:
    """Only for the ops that go into training, which is in float32."""
    if exercise.replaces is None or not issubclass(exercise.replaces, Op):
        return []
    from minitransformer.checking.catalogue import example

    case = example(f"ops.{exercise.replaces.__name__}")
    inputs = [_in_float32(x) for x in case.inputs]
    options = {name: _in_float32(x) for name, x in case.keywords.items()}
    parameters = list(inspect.signature(exercise.replaces.forward).parameters.values())[1:]
    needed = sum(p.default is p.empty and p.kind is not p.KEYWORD_ONLY for p in parameters)

    def widens(op_class: Any) -> bool:
        for given in (inputs[:needed], inputs):
            op = op_class()
            y = op.forward(*copy.deepcopy(given), **options)
            gradients = op.backward(np.ones(np.shape(y), np.float32))
            if any(
                map(
                    _is_float64,
                    [y, *gradients] if isinstance(gradients, tuple | list) else [y, gradients],
                )
            ):
                return True
        return False

    # These inputs are no part of the check, so an error on them is none either.
    with plain_modes(), redirect_stdout(None), redirect_stderr(None), suppress(Exception):
        if widens(work):
            return [
                f"It turns float32 into float64{_where(work, widens)}, which slows training. "
                "Python's numbers leave float32 as it is. NumPy's integers and float64 do not."
            ]
    return []


def _where(work: Any, use: Callable[[Any], object]) -> str:
    if (program := program_of(work)) is not None and program.can_be_copied:
        for node, value in Recording(program, use).steps:
            is_named = isinstance(node, ast.Name | ast.Attribute)
            if _is_float64(value) and np.ndim(value) and not is_named:
                return f" on line {program.line_of(node).number}"
    return ""


def _in_float32(x: Any) -> Any:
    return x.astype(np.float32) if _is_float64(x) else x


def _is_float64(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.generic) and x.dtype == np.float64
