"""Positional encodings. Derivation: docs/derivations/positions.md."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op


def sinusoidal_positions(length: int, width: int) -> np.ndarray:
    """(length, width): columns 2i and 2i + 1 are sin and cos of position / 10000^(2i / width)."""
    frequencies = 10000.0 ** (-np.arange(0, width, 2) / width)  # (1)
    angles = np.arange(length)[:, None] * frequencies  # (2) (length, ceil(width / 2))
    table = np.empty((length, width))
    table[:, 0::2] = np.sin(angles)  # (3)
    table[:, 1::2] = np.cos(angles[:, : width // 2])  # (4) an odd width ends on a sine
    return table


class PositionalEncoding(Op):
    """y = √D x + sinusoids, for embeddings x (..., T, D) at positions start, start + 1, ..."""

    def forward(self, x: Array, *, start: int = 0) -> Array:
        self.scale = math.sqrt(x.shape[-1])
        return self.scale * x + sinusoids_for(x, start)  # (5)

    def backward(self, dy: Array) -> Array:
        return self.scale * dy  # (6) the sinusoids are constants


def sinusoids_for(x: Array, start: int) -> Array:
    """The (T, D) sinusoids to add to x (..., T, D), with its type and on its device."""
    end = start + x.shape[-2]
    table = _kept_table(array_module(x), 2 ** end.bit_length(), x.shape[-1], x.dtype)
    return table[start:end]


@lru_cache(maxsize=32)
def _kept_table(xp: Any, length: int, width: int, dtype: Any) -> Array:
    return xp.asarray(sinusoidal_positions(length, width), dtype=dtype)
