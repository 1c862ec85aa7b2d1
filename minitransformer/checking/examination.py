"""Checking every variable of one function, and putting what is found into words."""

from dataclasses import dataclass, field

import numpy as np

from minitransformer.checking.diagnosing import contract
from minitransformer.checking.diagnosing.causes import causes_of_shape, causes_of_values
from minitransformer.checking.diagnosing.findings import Finding, entry_name
from minitransformer.checking.measuring.comparison import Comparison, compare, entry_limit
from minitransformer.checking.measuring.differentiable import Call, Differentiable, private_copy
from minitransformer.checking.measuring.finite_differences import UPSTREAMS, FiniteDifferences
from minitransformer.checking.measuring.jacobians import Jacobian, stacked
from minitransformer.checking.options import CheckOptions

MOST_DIAGNOSED = 3  # variables of a whole target; a cut in a model spoils hundreds alike
DOUBTS = {
    "kink": (
        "There is a kink or a tie {}.",
        "The slope to the left differs from the slope to the right, as for ReLU at 0 or a maximum "
        "of equal numbers, so no one gradient is right. Move the input a little.",
    ),
    "overflow": (
        "The numbers overflow or are undefined {}.",
        "An infinity or a NaN appears at this point or right beside it. Try smaller inputs, well "
        "inside the range that the op is defined on.",
    ),
    "saturated": (
        "The gradient is too small to measure {}.",
        "The output hardly moves, as when softmax or tanh is saturated, so a wrong backward pass "
        "would look the same as a right one. Try random inputs of about size 1.",
    ),
    "noise": (
        "Rounding drowns the slope {}.",
        "No step size gave a steady value. Make sure that forward uses no float32, and try inputs "
        "of about size 1.",
    ),
}


@dataclass
class Examination:
    fd: FiniteDifferences
    failures: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    errors: dict[str, float] = field(default_factory=dict)  # relative, for each variable
    wrong: list[int] = field(default_factory=list)  # the variables whose gradients are wrong
    zero: list[str] = field(default_factory=list)  # those whose true gradient is 0
    entries: int = 0  # checked one at a time
    directions: int = 0


def examine(function: Differentiable, options: CheckOptions, diagnose: bool = True) -> Examination:
    fd = FiniteDifferences(function, options.seed)
    result = Examination(fd)
    if not np.array_equal(fd.y, function.forward(function.values), equal_nan=True):
        advice = (
            "Slopes cannot be measured while the output changes by itself. Draw random numbers "
            "outside and pass them as a keyword, or use F.dropout, which the check holds fixed."
        )
        result.doubts.append(Finding("Two forward passes differ.", {"random": advice}))
        return result
    if isinstance(function, Call):
        if broken := contract.unusable(function, fd.dy(0)):
            result.failures.append(broken)
            return result
        result.failures += contract.side_effects(function, fd.dy(0))
    if not fd.y.size:
        result.doubts.append(Finding("The output is empty.", {"constant": "Give larger inputs."}))
    elif not np.isfinite(fd.y).all():
        result.doubts.append(_doubt("overflow", "in the forward pass", None))
    else:
        _compare_all(result, options, diagnose)
    if len(result.zero) == len(function.names):
        advice = (
            "Every gradient is 0 here, so there is nothing to compare. That happens for the sum of "
            "a softmax, for ReLU of negative numbers alone, and for a function that does not use "
            "its arguments. Check the whole output, on random inputs."
        )
        headline = f"The output does not depend on {', '.join(function.names[:5])}."
        result.doubts.append(Finding(headline, {"constant": advice}))
    return result


def _compare_all(result: Examination, options: CheckOptions, diagnose: bool) -> None:
    fd, function = result.fd, result.fd.function
    alarms: list[int] = []
    with np.errstate(over="call", call=lambda _, flags: alarms.append(flags)):
        returned = [private_copy(function.backward(fd.dy(u))) for u in range(UPSTREAMS)]
    # The false alarms of backend/false_alarms.py also claim a division by zero, which is flag 1.
    overflows = [flags for flags in alarms if not flags & 1]
    limit = entry_limit([x.size for x in function.values], options)

    for variable, (name, x) in enumerate(zip(function.names, function.values, strict=True)):
        parts = [gradients[variable] for gradients in returned]
        if parts[0] is None and not isinstance(function, Call):  # the graph never reaches it
            for gradients in returned:
                gradients[variable] = np.zeros_like(x)
            parts = [np.zeros_like(x)] * UPSTREAMS
        found = stacked(parts)
        if found is None or found.shape[1:] != x.shape:
            result.failures.append(_malformed(Jacobian(fd, variable, returned, None)))
            continue
        if overflows and not np.isfinite(found).all():
            result.doubts.append(_doubt("overflow", f"in the gradient of {name}", name))
            continue

        each_entry = x.size <= limit
        result.entries += x.size if each_entry else 0
        result.directions += 0 if each_entry else options.directions
        comparison = compare(fd, variable, found.reshape(UPSTREAMS, -1), each_entry, options)
        if comparison.verdict in ("right", "wrong"):
            result.errors[name] = comparison.error
        if comparison.verdict == "zero":
            result.zero.append(name)
        elif comparison.verdict == "wrong":
            result.wrong.append(variable)
            if diagnose and (isinstance(function, Call) or len(result.wrong) <= MOST_DIAGNOSED):
                result.failures.append(_mismatch(fd, variable, returned, comparison))
        elif comparison.verdict != "right":
            place = f"for {name}"
            if isinstance(comparison.probe, int) and comparison.verdict != "saturated":
                index = tuple(int(i) for i in np.unravel_index(comparison.probe, x.shape))
                place = f"at {entry_name(name, index)} = {x[index]:.6g}"
            result.doubts.append(_doubt(comparison.verdict, place, name))


def _mismatch(
    fd: FiniteDifferences, variable: int, returned: list[list[object]], comparison: Comparison
) -> Finding:
    is_op, name = isinstance(fd.function, Call), fd.function.names[variable]
    jacobian = Jacobian(fd, variable, returned, comparison, sample_only=not is_op)
    index, analytic, numeric = jacobian.worst()
    who = f"{fd.function.name}.backward gives" if is_op else "The graph gives"
    size = f" (relative error {comparison.error:.2g})" if np.isfinite(comparison.error) else ""
    causes = causes_of_values(jacobian) if is_op else {}
    headline = f"{who} the wrong gradient for {name}{size}."
    return Finding(headline, causes, None, name, index, analytic, numeric)


def _malformed(e: Jacobian) -> Finding:
    first, shape = e.returned[0][e.variable], e.x.shape
    if e.gradients is not None:
        found = f"shape {e.gradients.shape[1:]}"
        causes = {"shape": f"A gradient has the shape of its input, and {e.name} is {shape}."}
        if e.gradients[0].size == e.x.size and e.gradients.ndim - 1 != len(shape):
            causes["shape"] += " Only the number of axes differs: look at keepdims, or reshape."
    elif first is None:
        found = "None"
        causes = {
            "none": f"Every positional input needs a gradient. If {e.name} is a constant, such as "
            "a mask or the targets, make it a keyword of forward."
        }
    else:
        found = contract.describe(first)
        causes = {"not-an-array": f"Return a NumPy array of real numbers, shaped {shape}."}
    headline = f"{e.fd.function.name}.backward returned {found} for {e.name}."
    return Finding(headline, causes | causes_of_shape(e), input=e.name)


def _doubt(kind: str, place: str, name: str | None) -> Finding:
    headline, advice = DOUBTS[kind]
    return Finding(headline.format(place), {kind: advice}, input=name)
