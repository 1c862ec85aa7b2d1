"""Is the gradient of one variable right, wrong, or impossible to judge at this point?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from minitransformer.checking.measuring.finite_differences import (
    EPSILON,
    MARGIN,
    STEPS,
    FiniteDifferences,
    Probe,
    Slope,
    along,
    most_trusted,
    with_spreads,
)
from minitransformer.checking.options import CheckOptions

# "zero" is a gradient that is 0 wherever it is measured, and rightly so.
Verdict = Literal["right", "wrong", "zero", "kink", "overflow", "saturated", "noise"]


@dataclass
class Comparison:
    verdict: Verdict
    probe: Probe  # the one that decided it
    step: float
    error: float  # as a share of the gradient's size


def entry_limit(sizes: Sequence[int], options: CheckOptions) -> int:
    """Variables up to this size get every entry checked: the smallest, while the budget lasts."""
    affordable = [n for n in set(sizes) if sum(m for m in sizes if m <= n) <= options.entries]
    return max([*affordable, options.directions])


def compare(
    fd: FiniteDifferences,
    variable: int,
    gradients: np.ndarray,
    each_entry: bool,
    options: CheckOptions,
) -> Comparison:
    """Judge `gradients` (U, entries), which the backward pass gave for the U upstream gradients."""
    finite = np.where(np.isfinite(gradients), gradients, 0)
    probes: list[Probe]
    if each_entry:
        probes, scale = list(range(gradients.shape[1])), np.abs(finite).max()
    else:
        probes = [fd.direction(variable) for _ in range(options.directions)]
        scale = np.linalg.norm(finite * fd.sizes[variable], axis=1).max()
    firsts = [fd.slope(variable, probe, STEPS[0]) for probe in probes]
    scale = float(max([scale, *(slope.size for slope in firsts if slope.is_clean)]))
    if not np.isfinite(scale):
        return Comparison("overflow", probes[0], STEPS[0], np.inf)

    claims = [along(gradients, probe) for probe in probes]
    results = []
    for i in sorted(range(len(probes)), key=lambda i: -firsts[i].distance(claims[i])):
        results.append(_settle(fd, variable, probes[i], claims[i], firsts[i], scale, options))
        if results[-1].verdict == "wrong":
            return results[-1]

    order = ("kink", "overflow", "noise", "right")
    result = min(results, key=lambda r: (order.index(r.verdict), -r.error))
    resolution = min(slope.rounding + slope.hidden for slope in firsts)
    resolution *= EPSILON / fd.epsilon  # what float64 could have measured
    if result.verdict == "noise" and scale < 1e4 * resolution:
        result.verdict = "saturated" if _matters_elsewhere(fd, variable) else "zero"
    return result


def _settle(
    fd: FiniteDifferences,
    variable: int,
    probe: Probe,
    claim: np.ndarray,
    first: Slope,
    scale: float,
    options: CheckOptions,
) -> Comparison:
    """Try one step size after another, until the slope along `probe` is beyond doubt."""
    allowed = options.tolerance * scale

    def result(verdict: Verdict, slope: Slope) -> Comparison:
        error = slope.distance(claim) / (max(scale, slope.size) or 1)
        return Comparison(verdict, probe, slope.step, error if error == error else np.inf)

    def refutes(slope: Slope) -> bool:
        return slope.distance(claim) > allowed + MARGIN * slope.doubt

    slopes = []
    for step in STEPS:
        slope = first if step == first.step else fd.slope(variable, probe, step)
        # Agreement counts only if the slope is sharp enough to have shown a mistake.
        if slope.distance(claim) <= allowed and slope.gap + slope.rounding <= MARGIN * allowed:
            return result("right", slope)
        repeats = slope is not first and slope.distance(first.value) <= 1e-6 * first.size
        is_gross = first.distance(claim) > 0.1 * scale  # a subtle error needs all the steps
        if repeats and is_gross and all(s.is_clean and refutes(s) for s in (first, slope)):
            return result("wrong", first)
        slopes.append(slope)

    slopes = with_spreads(slopes)
    if len(slopes) < 2:
        return result("overflow", first)
    # A curve looks straight from close by, so its gap shrinks with the step. A kink's does not.
    finest, later = slopes[0], slopes[min(2, len(slopes) - 1)]
    if finest.gap > max(3 * MARGIN * (finest.rounding + finest.hidden), 0.3 * later.gap):
        return result("kink", first)
    best = most_trusted(slopes)
    # A slope of 0 may only mean that the step was rounded away, so larger steps must bear it out.
    witnesses = [] if best.is_clean else [s for s in slopes if best.step < s.step <= 1e-3]
    is_wrong = all(map(refutes, [best, *witnesses]))
    is_wrong = is_wrong and all(
        slope.distance(claim) > allowed for slope in slopes if slope.is_clean
    )
    return result("wrong" if is_wrong else "noise", best)


def _matters_elsewhere(fd: FiniteDifferences, variable: int) -> bool:
    """Whether the output depends on the variable at some point where all values are moderate."""
    rng = fd.rng
    for keep_signs in (True, False):
        values = [
            np.array(
                np.copysign(
                    rng.uniform(0.5, 1.5, x.shape), x if keep_signs else rng.normal(0, 1, x.shape)
                )
                * np.clip(np.median(sizes), 0.1, 0.5)
            )
            for x, sizes in zip(fd.values, fd.sizes, strict=True)
        ]
        try:
            elsewhere = FiniteDifferences(fd.function, 0, values)
        except (ArithmeticError, ValueError, AssertionError):  # outside the op's domain
            continue
        if elsewhere.slope(variable, elsewhere.direction(variable), STEPS[0]).is_clean:
            return True
    return False
