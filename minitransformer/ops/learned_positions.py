"""Positions that training changes. Derivation: docs/derivations/positions.md."""

import math

from minitransformer.backend import Array, array_module
from minitransformer.errors import InputError
from minitransformer.ops.broadcasting import unbroadcast
from minitransformer.ops.op import Op


class LearnedPositions(Op):
    """y = √D x + table[start : start + T], for x (..., T, D) and one row of `table` a position."""

    def forward(self, x: Array, table: Array, *, start: int = 0) -> Array:
        self.rows, self.table_shape = table_rows(len(table), start, x.shape[-2]), table.shape
        self.scale = math.sqrt(x.shape[-1])
        return self.scale * x + table[self.rows]  # (7)

    def backward(self, dy: Array) -> tuple[Array, Array]:
        dtable = array_module(dy).zeros(self.table_shape, dy.dtype)
        dtable[self.rows] = unbroadcast(dy, dy.shape[-2:])  # (8) every sentence used these rows
        return self.scale * dy, dtable  # (6)


class LearnedFrequencies(Op):
    """y = √D x + sinusoids, for x (..., T, D), with `frequencies` (ceil(D / 2),) as an input."""

    def forward(self, x: Array, frequencies: Array, *, start: int = 0) -> Array:
        xp, (length, width) = array_module(x), x.shape[-2:]
        self.scale = math.sqrt(width)
        self.positions = xp.arange(start, start + length, dtype=frequencies.dtype)[:, None]
        angles = self.positions * frequencies  # (2) (T, ceil(D / 2))
        self.sin, self.cos = xp.sin(angles), xp.cos(angles)
        table = xp.empty((length, width), angles.dtype)
        table[:, 0::2] = self.sin  # (3)
        table[:, 1::2] = self.cos[:, : width // 2]  # (4) an odd width ends on a sine
        return self.scale * x + table  # (5)

    def backward(self, dy: Array) -> tuple[Array, Array]:
        pairs = dy.shape[-1] // 2
        dtable = unbroadcast(dy, dy.shape[-2:])  # (8) (T, D)
        dangles = dtable[:, 0::2] * self.cos  # (9) through the sines,
        dangles[:, :pairs] -= dtable[:, 1::2] * self.sin[:, :pairs]  # (9) and the cosines
        dfrequencies = (self.positions * dangles).sum(axis=0)  # (10)
        return self.scale * dy, dfrequencies  # (6)


def table_rows(limit: int, start: int, length: int) -> slice:
    """The rows for `length` positions from `start`, in a learned table that has `limit` rows."""
    if start < 0 or start + length > limit:
        raise InputError(
            f"The learned table has {limit} positions, 0 to {limit - 1}, but this input needs "
            f"{start} to {start + length - 1}. Shorten the input, or use a longer table."
        )
    return slice(start, start + length)
