from functools import lru_cache
from typing import Any

import numpy as np

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.positions import sinusoids_for


class Rotary(Op):
    """Turn each pair of columns of x (..., T, K) by an angle that grows with the position.

    K is even. Positions count from `start`. Derivation: docs/derivations/rotary.md.
    """

    def forward(self, x: Array, *, start: int = 0) -> Array:
        table = sinusoids_for(x, start)  # (1) (T, K)
        self.turn = table[:, 1::2] + 1j * table[:, 0::2]  # cos θ + i sin θ
        return turned(x, self.turn)  # (2), (3)

    def backward(self, dy: Array) -> Array:
        return turned(dy, self.turn.conj())  # (5), (6) the same turn, backwards


class RotaryWithBase(Rotary):
    """The same with another `base` in place of 10000. A larger one turns more slowly."""

    def forward(self, x: Array, *, start: int = 0, base: float = 10000.0) -> Array:
        end = start + x.shape[-2]
        kept = _turns(array_module(x), 2 ** end.bit_length(), x.shape[-1], base, x.dtype)
        self.turn = kept[start:end]
        return turned(x, self.turn)


@lru_cache(maxsize=16)
def _turns(xp: Any, length: int, width: int, base: float, dtype: Any) -> Array:
    angles = np.arange(length)[:, None] * base ** (-np.arange(0, width, 2) / width)
    return xp.asarray(np.exp(1j * angles), np.result_type(dtype, np.complex64))


def turned(x: Array, turn: Array) -> Array:
    """Two neighbouring columns, read as one complex number, turn in a single multiplication."""
    pairs = array_module(x).ascontiguousarray(x, turn.real.dtype).view(turn.dtype)
    return (pairs * turn).view(turn.real.dtype)
