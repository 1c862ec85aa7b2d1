"""Cutting rows into heads, and joining them again. Derivation: docs/derivations/multi-head.md."""

from minitransformer.backend import Array
from minitransformer.ops.op import Op


class SplitHeads(Op):
    """(..., T, H K) -> (..., H, T, K): each head takes K neighbouring columns."""

    def forward(self, x: Array, *, heads: int) -> Array:
        return split(x, heads)  # (3)

    def backward(self, dy: Array) -> Array:
        return merged(dy)  # each gradient goes back to where its entry came from


class MergeHeads(Op):
    """(..., H, T, K) -> (..., T, H K): the heads side by side."""

    def forward(self, x: Array) -> Array:
        self.heads = x.shape[-3]
        return merged(x)  # (5)

    def backward(self, dy: Array) -> Array:
        return split(dy, self.heads)  # (8)


def split(x: Array, heads: int) -> Array:
    x = x.reshape(*x.shape[:-1], heads, -1)  # (..., T, H, K)
    return x.swapaxes(-2, -3)


def merged(x: Array) -> Array:
    x = x.swapaxes(-2, -3)  # (..., T, H, K)
    return x.reshape(*x.shape[:-2], -1)
