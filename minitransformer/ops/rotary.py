from functools import lru_cache
from typing import Any

import numpy as np

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op


class Rotary(Op):
    """Turn each pair of columns of x (..., T, K) by an angle that grows with the position.

    K is even. Positions count from `start`. Derivation: docs/derivations/rotary.md.
    """

    def forward(self, x: Array, *, start: int = 0) -> Array:
        self.turn = turns_for(x, start, base=10000.0)  # (1)
        return turned(x, self.turn)  # (2), (3)

    def backward(self, dy: Array) -> Array:
        return turned(dy, self.turn.conj())  # (5), (6) the same turn, backwards


class RotaryWithBase(Rotary):
    """The same with another `base` in place of 10000. A larger one turns more slowly."""

    def forward(self, x: Array, *, start: int = 0, base: float = 10000.0) -> Array:
        self.turn = turns_for(x, start, base)
        return turned(x, self.turn)


def turns_for(x: Array, start: int, base: float) -> Array:
    """(T, K / 2): cos θ + i sin θ, for each position and pair of x (..., T, K)."""
    end = start + x.shape[-2]
    table = _kept_turns(array_module(x), 2 ** end.bit_length(), x.shape[-1], base, x.dtype)
    return table[start:end]


@lru_cache(maxsize=16)
def _kept_turns(xp: Any, length: int, width: int, base: float, dtype: Any) -> Array:
    angles = np.arange(length)[:, None] * base ** (-np.arange(0, width, 2) / width)  # (1)
    return xp.asarray(np.exp(1j * angles), np.result_type(dtype, np.complex64))


def turned(x: Array, turn: Array) -> Array:
    """Two neighbouring columns, read as one complex number, turn in a single multiplication."""
    pairs = array_module(x).ascontiguousarray(x, turn.real.dtype).view(turn.dtype)
    return (pairs * turn).view(turn.real.dtype)
