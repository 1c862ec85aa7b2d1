"""The rules that an op must keep whatever its mathematics: see the docstring of `Op`."""

import traceback
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.diagnosing.findings import Finding
from minitransformer.checking.measuring.differentiable import Call, private_copy

IN_PLACE = (
    "Statements such as a *= b, a -= b and a[i] = b write into the array itself, which other ops "
    "still need. Write a = a * b, or take a.copy() first."
)


def unusable(call: Call, dy: np.ndarray) -> Finding | None:
    """What is wrong if the backward pass cannot run, or returns too few or too many gradients."""
    name = f"{call.name}.backward"
    op, _ = call.start(call.arguments(call.values))
    wanted = f"It must return a gradient for each of: {', '.join(call.input_names)}."
    if not hasattr(op, "backward"):
        advice = f"Add def backward(self, dy) to the class, and check its indentation. {wanted}"
        return Finding(f"{call.name} has no backward method.", {"missing": advice})
    try:
        gradients = call.finish(op, dy.copy())
    except NotImplementedError as error:
        return Finding(f"{name} is not written yet.", {"missing": wanted}, exception=error)
    except Exception as error:
        headline = f"{name} raised {type(error).__name__}: {str(error).strip()}"
        return Finding(headline, {"raises": _explain(error, call, dy)}, exception=error)

    count = len(call.inputs)
    if len(gradients) == 1 and gradients[0] is None:
        return Finding(f"{name} returned None.", {"none": f"Is the return missing? {wanted}"})
    if len(gradients) < count or any(extra is not None for extra in gradients[count:]):
        advice = f"{wanted} Keep that order, and use arrays, not lists. Keywords get no gradient."
        headline = f"{name} returned {len(gradients)} value(s) for {count} input(s)."
        return Finding(headline, {"count": advice})
    return None


def side_effects(call: Call, dy: np.ndarray) -> list[Finding]:
    """Mistakes that leave one backward pass right, and spoil a graph of several."""
    findings = []
    if written := _written_by_forward(call):
        headline = f"{call.name}.forward changes its input {written}."
        findings.append(Finding(headline, {"changes-input": IN_PLACE}, input=written))

    arguments, options, given = call.arguments(call.values), private_copy(call.options), dy.copy()
    op, y = call.start(arguments, options)
    watched = {**dict(zip(call.input_names, arguments, strict=True)), **options, "dy": given}
    before, y_before = private_copy(watched), private_copy(y)
    first = private_copy(call.finish(op, given))
    if changed := [name for name in watched if not _same(watched[name], before[name])]:
        headline = f"{call.name}.backward changes its input {' and '.join(changed)}."
        findings.append(Finding(headline, {"changes-input": IN_PLACE}, input=changed[0]))

    try:
        repeats = _same_gradients(call, call.finish(op, dy.copy()), first)
    except Exception:
        repeats = False
    if not repeats or not _same(y, y_before):
        effect = "the output of forward is spoilt" if repeats else "a second call goes differently"
        headline = f"{call.name}.backward changes what forward saved: {effect}."
        advice = f"Backward must leave all that is on self as it was. {IN_PLACE}"
        findings.append(Finding(headline, {"changes-state": advice}))
    return findings or _shared_state(call, dy, first) or _misread_needs(call, dy, first)


def describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return "a Tensor"
    return "None" if value is None else f"a Python {type(value).__name__}"


def _written_by_forward(call: Call) -> str | None:
    for position, name in enumerate(call.input_names):
        arguments = call.arguments(call.values)
        if isinstance(arguments[position], np.ndarray):
            # Read-only, to see even a write that changes nothing the second time: x -= x.max()
            arguments[position].flags.writeable = False
            try:
                call.start(arguments)
            except ValueError:
                return name
            if not _same(arguments[position], call.inputs[position]):
                return name
    return None


def _shared_state(call: Call, dy: np.ndarray, expected: list[Any]) -> list[Finding]:
    op, _ = call.start(call.arguments(call.values))
    with suppress(Exception):  # these inputs are our invention, and may not suit the op
        call.start(call.arguments([np.array(0.7 * np.flip(x)) for x in call.values]))
    if _same_gradients(call, call.finish(op, dy.copy()), expected):
        return []
    headline = f"{call.name}.backward goes wrong when the op is used twice in one graph."
    advice = "Save what backward needs on self, not on the class or in a global variable."
    return [Finding(headline, {"shared-state": advice})]


def _misread_needs(call: Call, dy: np.ndarray, expected: list[Any]) -> list[Finding]:
    for position, name in zip(call.positions, call.names, strict=True):
        alone = replace(call, needs=tuple(i == position for i in range(len(call.needs))))
        with suppress(Exception):
            if len(call.positions) == 1 or _same(alone.backward(dy)[0], expected[position]):
                continue
        headline = f"{call.name}.backward goes wrong when only {name} needs a gradient."
        advice = f"The gradient of {name} may depend on needs_input_grad[{position}] alone."
        return [Finding(headline, {"needs-input-grad": advice}, input=name)]
    return []


def _same_gradients(call: Call, a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(_same(a[i], b[i]) for i in call.positions)


def _same(a: Any, b: Any) -> bool:
    """Equal to within rounding. Only arrays are compared."""
    if not isinstance(b, np.ndarray | np.generic) or b.dtype.kind not in "biuf":
        return True
    if not isinstance(a, np.ndarray | np.generic) or a.shape != b.shape:
        return False
    if np.array_equal(a, b):
        return True
    reach = np.abs(np.asarray(b, float)[np.isfinite(b)]).max(initial=0)
    return bool(np.allclose(a, b, rtol=0, atol=1e-9 * reach, equal_nan=True))


def _explain(error: Exception, call: Call, dy: np.ndarray) -> str:
    frames = traceback.extract_tb(error.__traceback__)[2:]  # after `unusable` and `Call.finish`
    if not frames:
        return "It could not be called. It must begin: def backward(self, dy)."
    frame = frames[0]
    place = f"It stopped at line {frame.lineno}" + (f", `{frame.line}`." if frame.line else ".")
    if isinstance(error, AttributeError) and f"'{call.name}' object" in str(error):
        return f"{place} Backward can read only what forward has saved on self."
    if isinstance(error, NameError):
        return f"{place} A variable of forward is gone by now, unless it was saved on self."
    shapes = zip(["dy", *call.input_names], [dy, *call.inputs], strict=True)
    listed = ", ".join(f"{name} {x.shape}" for name, x in shapes if x is not None)
    return f"{place} The shapes are {listed}."
