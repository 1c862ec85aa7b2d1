"""The numbers from which a cause is inferred: some columns of the true Jacobian."""

import math

import numpy as np

from minitransformer.checking.measuring.comparison import Comparison
from minitransformer.checking.measuring.finite_differences import MARGIN, STEPS, FiniteDifferences

MOST_NUMBERS = 5_000_000  # in the columns that are kept
MOST_ENTRIES, SAMPLE = 2500, 48  # of a larger variable, only a sample of the entries is nudged


class Jacobian:
    """U upstream gradients, M outputs, and E entries of one variable."""

    def __init__(
        self,
        fd: FiniteDifferences,
        variable: int,
        returned: list[list[object]],  # by backward, for each upstream gradient and variable
        comparison: Comparison | None,  # None if what it returned has not even the right shape
        sample_only: bool = False,
    ) -> None:
        self.fd, self.variable, self.returned = fd, variable, returned
        self.name, self.x = fd.function.names[variable], fd.values[variable]
        self.gradients = self.arrays(variable)
        self.step = comparison.step if comparison else STEPS[0]
        if sample_only or self.x.size > min(MOST_ENTRIES, MOST_NUMBERS / fd.y.size):
            entries = self._sample(comparison, 4 if sample_only else SAMPLE)
        else:
            entries = np.arange(self.x.size)

        changes = [fd.changes(variable, int(entry), self.step) for entry in entries]
        jacobian = np.stack([(right + left) / (2 * h) for right, left, h in changes], axis=1)
        gaps = np.array([np.abs(right - left).max() / h for right, left, h in changes])
        # Entries at a kink say nothing about the cause.
        smooth = gaps <= 0.01 * np.abs(jacobian[np.isfinite(jacobian)]).max(initial=0) + 1e-6
        smooth = smooth if smooth.any() else ~smooth
        self.entries, self.matrix = entries[smooth], jacobian[:, smooth]  # (E,) and (M, E)
        self.is_complete = len(self.entries) == self.x.size
        self.numeric = fd.upstreams @ self.matrix  # (U, E)
        self.noise = MARGIN * float(np.median(gaps[smooth]))

    @property
    def analytic(self) -> np.ndarray:
        assert self.gradients is not None
        return self.at_entries(self.gradients)

    def arrays(self, variable: int) -> np.ndarray | None:
        """What backward returned for a variable, as (U, ...), if those are arrays of numbers."""
        parts = [gradients[variable] for gradients in self.returned]
        return stacked(parts)

    def at_entries(self, gradients: np.ndarray) -> np.ndarray:
        """(U, ...) -> (U, E)"""
        return gradients.reshape(len(gradients), -1)[:, self.entries]

    def ratio(self, found: np.ndarray, expected: np.ndarray) -> float | None:
        """The c for which found = c * expected, if there is one and it is not 0."""
        reach = float(np.abs(found).max(initial=0))
        if not (0 < reach < math.inf and 0 < np.abs(expected).max() < math.inf):
            return None
        c = float((found * expected).sum() / np.square(expected).sum())
        allowed = min(1e-5 * reach + abs(c) * self.noise, 1e-3 * reach)
        return c if np.abs(found - c * expected).max() <= allowed else None

    def worst(self) -> tuple[tuple[int, ...], float, float]:
        """The index of the worst entry, with its analytic and numeric gradients."""
        errors = np.abs(self.analytic - self.numeric)
        upstream, column = np.unravel_index(
            np.nan_to_num(errors, nan=np.inf).argmax(), errors.shape
        )
        index = tuple(int(i) for i in np.unravel_index(self.entries[column], self.x.shape))
        return index, float(self.analytic[upstream, column]), float(self.numeric[upstream, column])

    def _sample(self, comparison: Comparison | None, count: int) -> np.ndarray:
        """Entries that are wrong, entries that were given a gradient, and entries at random."""
        fd, size = self.fd, self.x.size
        count = max(2, min(count, MOST_NUMBERS // fd.y.size // 2))
        chosen = list(fd.rng.choice(size, min(count, size), replace=False))
        if comparison is not None and self.gradients is not None:
            flat = self.gradients.reshape(len(self.gradients), -1)
            chosen += list(fd.rng.permutation(np.flatnonzero(flat[0]))[:count])
            if isinstance(comparison.probe, int):
                chosen.append(comparison.probe)
            else:
                others = [fd.direction(self.variable) for _ in range(count // 16)]
                chosen += [self._bisect(flat, v) for v in [comparison.probe, *others]]
        return np.unique(chosen)

    def _bisect(self, gradients: np.ndarray, direction: np.ndarray) -> int:
        """Follow the error along a direction into one half after another, down to one entry."""
        if not np.isfinite(gradients).all():
            return int(np.isfinite(gradients).all(axis=0).argmin())

        def error(start: int, stop: int) -> np.ndarray:
            part = np.zeros_like(direction)
            part[start:stop] = direction[start:stop]
            return self.fd.slope(self.variable, part, self.step).value - gradients @ part

        start, stop = 0, len(direction)
        whole = error(start, stop)
        while stop - start > 1:
            middle = (start + stop) // 2
            half = error(start, middle)
            if np.abs(half).max() >= np.abs(whole - half).max():
                stop, whole = middle, half
            else:
                start, whole = middle, whole - half
        return start


def stacked(parts: list[object]) -> np.ndarray | None:
    """Arrays of numbers, all of one shape, as one float64 array. Else None."""
    arrays = [p for p in parts if isinstance(p, np.ndarray | np.generic) and p.dtype.kind in "biuf"]
    if len(arrays) < len(parts) or len({array.shape for array in arrays}) > 1:
        return None
    return np.array(arrays, float)
