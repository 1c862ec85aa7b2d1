"""Sum and maximum. Going backward, a reduction becomes a broadcast."""

from typing import TypeAlias

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op

Axis: TypeAlias = int | tuple[int, ...] | None


class Sum(Op):
    """The sum along `axis`, or of all the entries."""

    def forward(self, x: Array, *, axis: Axis = None, keepdims: bool = False) -> Array:
        y = x.sum(axis=axis, keepdims=True)
        self.x_shape, self.kept_shape = x.shape, y.shape
        return y if keepdims else y.squeeze(axis)

    def backward(self, dy: Array) -> Array:
        return array_module(dy).broadcast_to(dy.reshape(self.kept_shape), self.x_shape)


class Max(Op):
    """Entries that tie for the maximum share its gradient equally."""

    def forward(self, x: Array, *, axis: Axis = None, keepdims: bool = False) -> Array:
        self.x, self.axis, self.y = x, axis, x.max(axis=axis, keepdims=True)
        return self.y if keepdims else self.y.squeeze(axis)

    def backward(self, dy: Array) -> Array:
        winners = (self.x == self.y).astype(dy.dtype)
        return dy.reshape(self.y.shape) * winners / winners.sum(axis=self.axis, keepdims=True)
