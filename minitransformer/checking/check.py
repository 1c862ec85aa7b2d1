"""`gradcheck`: first each op that the target runs, on its own; then the target as a whole."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from minitransformer.autograd.modes import forward_only, setting, watchers
from minitransformer.checking.examination import Examination, examine
from minitransformer.checking.integers import as_floats
from minitransformer.checking.measuring.differentiable import Call, Graph
from minitransformer.checking.measuring.directions import AlongDirections
from minitransformer.checking.options import CheckOptions
from minitransformer.checking.report import GradientError, InconclusiveWarning, Report
from minitransformer.checking.targets import graph_of, is_op, without_ones_and_zeros
from minitransformer.errors import InputError

LARGE = 20_000_000  # weights; to check each array by itself would take many minutes
CALLS_OF_A_KIND = 2  # of one op on the same shapes; the rest are looked at only after a failure


def gradcheck(
    target: Any, /, *inputs: Any, check: CheckOptions | None = None, **keywords: Any
) -> Report:
    """Compare the backward pass of `target(*inputs, **keywords)` with finite differences.

    The target is an Op class, a function of tensors, a module, or a method of a module. A failure
    raises GradientError, which names the likely cause. A check that cannot decide warns, and
    returns a report whose outcome is "inconclusive". Nothing of the caller's is changed.
    """
    report = explained_report(target, inputs, keywords, CheckOptions() if check is None else check)
    if report.outcome == "fail":
        raise GradientError(str(report), report) from report.findings[0].exception
    if report.outcome == "inconclusive":
        warnings.warn(str(report), InconclusiveWarning, stacklevel=2)
    return report


def explained_report(
    target: Any, inputs: Any, keywords: dict[str, Any], options: CheckOptions
) -> Report:
    """`report_on`, and for a failure whatever the source of the op can add."""
    report = report_on(target, inputs, keywords, options)
    if report.outcome == "fail":
        from minitransformer.checking.repair.backward import add_leads

        try:
            with _undisturbed():
                add_leads(report, options)
        except Exception as error:  # whatever goes wrong here, the user must see their own failure
            report.notes.append(f"The search for the line broke down: {error!r}")
    return report


def report_on(target: Any, inputs: Any, keywords: dict[str, Any], options: CheckOptions) -> Report:
    """The check itself, which neither raises nor warns about its outcome."""
    if not isinstance(options, CheckOptions):
        raise InputError(f"check must be mt.CheckOptions(...), not {options!r}.")
    with _undisturbed():
        graph = graph_of(target, inputs, keywords, options)
        if graph.weights > LARGE:
            whole = examine(AlongDirections(graph), options, diagnose=False)
            if not (whole.wrong or whole.failures):  # else the slow check finds the op
                report = Report(graph.name, [whole])
                report.notes.append("The model is large, so each kind of weight moved as one.")
                return report
        report = _check(graph, is_op(target), options)
        if report.outcome == "pass":
            for name, floats in as_floats(target, inputs, keywords, options, graph):
                report.note_integers(name, _check(floats, is_op(target), options).outcome)
        varied = without_ones_and_zeros(graph, options.seed) if options.randomize else None
        if varied and report.outcome != "fail":
            try:
                second = _check(varied, is_op(target), options)
            except (ArithmeticError, ValueError, AssertionError):  # the target needs those values
                return report
            if second.outcome == "fail":
                second.notes.append(
                    "Inputs of all ones or all zeros hide this mistake, so they were varied."
                )
                return second
        return report


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Lift the caller's `no_grad` and `detect_anomaly`, and NumPy's warnings: we report NaNs."""
    with np.errstate(all="ignore"), setting(watchers, ()), forward_only(record=True):
        yield


def _check(graph: Graph, is_one_op: bool, options: CheckOptions) -> Report:
    calls = graph.calls(graph.values)
    if is_one_op and len(calls) == 1:
        return Report(graph.name, [_examine_op(calls[0], options)])

    seen: Counter[object] = Counter()
    first: list[Call] = []
    rest: list[Call] = []
    for call in (call for call in calls if call.values):
        shapes = [getattr(x, "shape", None) for x in (*call.inputs, *call.options.values())]
        kind = (call.op_class, call.needs, *shapes)
        seen[kind] += 1
        (first if seen[kind] <= CALLS_OF_A_KIND else rest).append(call)

    if faulty := _faulty_ops(first, calls, options):
        return Report(graph.name, faulty)
    try:
        whole = examine(graph, options)
    except Exception:
        if faulty := _faulty_ops(rest, calls, options):
            return Report(graph.name, faulty)
        raise
    if whole.wrong:
        if faulty := _faulty_ops(rest, calls, options):
            return Report(graph.name, faulty)
        _explain_by_cuts(graph, calls, whole)
    return Report(graph.name, [whole])


def _examine_op(call: Call, options: CheckOptions) -> Examination:
    result = examine(call, options)
    for finding in result.failures:
        finding.op = call.name
    return result


def _faulty_ops(
    suspects: list[Call], calls: list[Call], options: CheckOptions
) -> list[Examination]:
    """The first failing call of each op. Only a failure counts: a kink may not reach the output."""
    faulty: dict[type, Examination] = {}
    for call in suspects:
        if call.op_class in faulty or not all(x.size for x in call.values):
            continue
        glance = examine(call, replace(options, entries=0), diagnose=False)
        if (glance.failures or glance.wrong) and (result := _examine_op(call, options)).failures:
            result.failures[0].context = _whereabouts(call, calls)
            faulty[call.op_class] = result
    return list(faulty.values())


def _whereabouts(call: Call, calls: list[Call]) -> str:
    alike = [other for other in calls if other.op_class is call.op_class]
    number = next(i for i, other in enumerate(alike, 1) if other is call)
    inputs = [
        f"{name} {x.shape}" + (f" = {origin}" if origin and origin != name else "")
        for name, x, origin in zip(call.input_names, call.inputs, call.origins, strict=True)
        if x is not None
    ]
    return f"Found in call {number} of {len(alike)} of this op, on {', '.join(inputs)}."


def _explain_by_cuts(graph: Graph, calls: list[Call], whole: Examination) -> None:
    """Every op is right, so look for a value that moves with a variable but is not in the graph."""
    reached = graph.backward(whole.fd.dy(0))
    for variable, finding in zip(whole.wrong, whole.failures, strict=False):
        values = list(graph.values)
        nudge = 1e-6 * whole.fd.direction(variable).reshape(values[variable].shape)
        values[variable] = np.array(values[variable] + nudge)
        cuts = list(dict.fromkeys(_moving_constants(calls, graph.calls(values))))
        finding.context = "Each op is right on its own, so the fault lies between them."
        if cuts or reached[variable] is None:
            where = f" It comes back as a constant in {' and '.join(cuts[:2])}." if cuts else ""
            finding.causes["graph-cut"] = (
                f"The graph is cut: a value that depends on {finding.input} has left it, through "
                f".data, .detach(), .item(), Tensor(...), a NumPy function or no_grad().{where} "
                "Compute with the tensors themselves."
            )
        else:
            finding.context += " Is a tensor's .data written to?"


def _moving_constants(before: list[Call], after: list[Call]) -> Iterator[str]:
    for old, new in zip(before, after, strict=False):
        if old.op_class is not new.op_class:
            return
        inputs = zip(old.input_names, old.inputs, new.inputs, old.needs, strict=False)
        constants = [(name, a, b) for name, a, b, needed in inputs if not needed]
        constants += [(name, a, new.options.get(name)) for name, a in old.options.items()]
        for name, a, b in constants:
            is_float = isinstance(a, np.ndarray | float) and np.asarray(a).dtype.kind == "f"
            if is_float and not np.array_equal(a, b, equal_nan=True):
                yield f"input {name} of {old.name}"
