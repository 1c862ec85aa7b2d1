"""Finite differences that know how far they can be trusted.

Nudge x by ±h along a direction v. For an upstream gradient dy, the slope of dy · f is about

    dy · (f(x + h v) - f(x - h v)) / 2h,

and a right backward pass gives the same number as backward(dy) · v.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from minitransformer.checking.measuring.differentiable import Differentiable

# Steps, as shares of each entry's size, in the order in which they are tried. They are uneven, or
# one unit of rounding at one step and ten at the next would look like a steady slope.
STEPS = (1e-6, 1.13e-7, 0.93e-5, 1.07e-8, 0.89e-4, 0.97e-3, 1.03e-9, 0.91e-2, 0.83e-1)
UPSTREAMS = 3
EPSILON = float(np.finfo(float).eps)
MARGIN = 10  # a difference counts only if it is this many times the doubt

Probe = int | np.ndarray  # the flat index of one entry, or a whole direction


@dataclass(frozen=True)
class Slope:
    step: float
    value: np.ndarray  # one number for each upstream gradient
    gap: float  # between the slopes to the left and to the right: large at a kink
    rounding: float  # what rounding can do to the outputs that moved
    hidden: float  # a slope that rounding would have wiped out altogether
    spread: float = 0.0  # the distance to the slope at the next step size

    @property
    def size(self) -> float:
        return float(np.abs(self.value).max())

    @property
    def doubt(self) -> float:
        return self.gap + self.rounding + self.hidden + self.spread

    @property
    def is_clean(self) -> bool:
        """Whether it is known to two digits, and so is surely not zero."""
        return self.doubt < 0.01 * self.size

    def distance(self, other: np.ndarray) -> float:
        """To another value. Infinite if either one is not a number."""
        distance = float(np.abs(self.value - other).max())
        return distance if np.isfinite(distance) else np.inf


class FiniteDifferences:
    """A function near one point, seen through a few random upstream gradients."""

    def __init__(self, function: Differentiable, seed: int, values: Any = None) -> None:
        self.function = function
        self.values: list[np.ndarray] = function.values if values is None else values
        self.rng = np.random.default_rng([seed, 3])
        self.y = function.forward(self.values)
        # No entry is near 0, where it would hide a mistake, and each has both signs in turn.
        signs = self.rng.choice([-1.0, 1.0], (UPSTREAMS, self.y.size))
        signs[1] = -signs[0]
        self.upstreams = signs * self.rng.uniform(0.5, 1.5, signs.shape)  # (U, outputs)
        self.sizes = [_entry_sizes(x) for x in self.values]
        self._squares = np.square(self.y.reshape(-1))
        self.epsilon = float(np.finfo(np.float32).eps) if self._is_float32() else EPSILON

    def dy(self, upstream: int) -> np.ndarray:
        return self.upstreams[upstream].reshape(self.y.shape).copy()

    def direction(self, variable: int) -> np.ndarray:
        sizes = self.sizes[variable]
        return self.rng.standard_normal(sizes.size) * sizes

    def changes(self, variable: int, probe: Probe, step: float) -> tuple[Any, Any, float]:
        """How the flat output moves for a step to the right, and from the left; and the h used."""
        h = step * float(self.sizes[variable][probe]) if isinstance(probe, int) else step
        right, left = (self._nudged(variable, probe, signed) for signed in (h, -h))
        return right - self.y.reshape(-1), self.y.reshape(-1) - left, h

    def columns(self, variable: int, probes: Sequence[Probe], step: float) -> np.ndarray:
        """(outputs, probes): for entries, these are columns of the Jacobian."""
        changes = [self.changes(variable, probe, step) for probe in probes]
        return np.stack([(right + left) / (2 * h) for right, left, h in changes], axis=1)

    def slope(self, variable: int, probe: Probe, step: float) -> Slope:
        right, left, h = self.changes(variable, probe, step)
        value = self.upstreams @ (right + left) / (2 * h)
        gap = np.abs(self.upstreams @ (right - left)).max() / h
        moved = (right != 0) | (left != 0)
        # The 1 stands for rounding inside the op, which a small output may not show: log(1 + tiny).
        rounding = self.epsilon * np.sqrt(1 + self._squares[moved].sum()) / h
        rounding += self.epsilon / step * np.abs(value).max()  # x + h is rounded too
        hidden = self.epsilon * np.sqrt(self._squares[~moved].sum()) / h
        return Slope(step, value, float(gap), float(rounding), float(hidden))

    def _is_float32(self) -> bool:
        """Whether forward rounds to float32: its output fits that type, also after each nudge."""
        if not (self.y.any() and np.array_equal(self.y, self.y.astype(np.float32))):
            return False
        nudged = (self._nudged(i, self.direction(i), STEPS[0]) for i in range(len(self.values)))
        return all(np.array_equal(y, y.astype(np.float32)) for y in nudged)

    def _nudged(self, variable: int, probe: Probe, h: float) -> np.ndarray:
        x = self.values[variable]
        if isinstance(probe, int):
            nudged = x.flatten()
            nudged[probe] += h
        else:
            nudged = x.reshape(-1) + h * probe
        values = [*self.values[:variable], nudged.reshape(x.shape), *self.values[variable + 1 :]]
        try:
            return self.function.forward(values).reshape(self.y.size)
        except (ArithmeticError, ValueError, AssertionError):  # the step left the op's domain
            return np.full(self.y.size, np.nan)


def along(gradients: np.ndarray, probe: Probe) -> np.ndarray:
    """The slopes (U,) that flat gradients (U, entries) claim for a probe."""
    return gradients[:, probe] if isinstance(probe, int) else gradients @ probe


def with_spreads(slopes: list[Slope]) -> list[Slope]:
    """The finite slopes, smallest step first, each doubted by its distance to a neighbour."""
    finite = sorted((s for s in slopes if np.isfinite(s.doubt)), key=lambda s: s.step)
    # Over the smallest steps a curve is straight, so any difference shows the output's own noise.
    noise = max(
        (a.distance(b.value) * a.step for a, b in pairwise(finite) if a.step <= 1e-5), default=0
    )
    result = []
    for i, slope in enumerate(finite):
        neighbours = finite[max(i - 1, 0) : i] + finite[i + 1 : i + 2]
        spread = min((slope.distance(other.value) for other in neighbours), default=np.inf)
        result.append(replace(slope, spread=max(spread, noise / slope.step)))
    return result


def most_trusted(slopes: list[Slope]) -> Slope:
    """Of slopes in order of step, the least doubtful one that smaller steps do not contradict."""
    best, *larger = [slope for slope in slopes if slope.is_clean] or slopes
    for slope in larger:
        if slope.doubt < best.doubt and slope.distance(best.value) <= MARGIN * best.doubt:
            best = slope
    return best


def _entry_sizes(x: np.ndarray) -> np.ndarray:
    """What a step is a share of: the entry itself, or a typical one for entries near 0."""
    sizes = np.where(np.isfinite(x), np.abs(x), 0).reshape(-1)
    typical = min(float(np.median(sizes[sizes > 0])), 1.0) if sizes.any() else 1.0
    return np.maximum(sizes, typical)
