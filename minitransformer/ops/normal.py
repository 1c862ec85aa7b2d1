"""The standard normal distribution, which NumPy lacks."""

import math
from functools import cache
from typing import Any

from minitransformer.backend import Array, array_module

STEPS, LIMIT = 512, 16  # Φ is tabulated at the multiples of 1 / STEPS, from -LIMIT to LIMIT


def normal_density(x: Array) -> Array:
    return array_module(x).exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def normal_cdf(x: Array) -> Array:
    """Φ(x) to within 1e-13: the table's nearest entry Φ(a), and three terms of Taylor's series."""
    xp = array_module(x)
    x = xp.fmin(xp.fmax(x, -LIMIT), LIMIT)  # unlike clip, these leave no NaN to index with
    nearest = xp.rint(x * STEPS)
    a = nearest / STEPS
    h, at_a = x - a, _table(xp, x.dtype)[nearest.astype(int) + LIMIT * STEPS]
    return at_a + normal_density(a) * h * (1 - h * (a / 2 - h * (a * a - 1) / 6))


@cache
def _table(xp: Any, dtype: Any) -> Array:
    places = range(-LIMIT * STEPS, LIMIT * STEPS + 1)
    return xp.asarray([math.erfc(-i / STEPS / math.sqrt(2)) / 2 for i in places], dtype)
