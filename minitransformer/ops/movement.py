"""Ops that only move entries about. Going backward, each gradient returns to where it came from."""

from typing import Any

from minitransformer.backend import Array, Shape, array_module
from minitransformer.ops.broadcasting import unbroadcast
from minitransformer.ops.op import Op


class Reshape(Op):
    """The entries of x, in the same order but another `shape`."""

    def forward(self, x: Array, *, shape: Shape) -> Array:
        self.x_shape = x.shape
        return x.reshape(shape)

    def backward(self, dy: Array) -> Array:
        return dy.reshape(self.x_shape)


class Transpose(Op):
    """x with its axes in the order `axes`."""

    def forward(self, x: Array, *, axes: tuple[int, ...]) -> Array:
        y = x.transpose(axes)
        self.axes = [axis % x.ndim for axis in axes]  # -1 is the last axis
        return y

    def backward(self, dy: Array) -> Array:
        return dy.transpose([self.axes.index(axis) for axis in range(dy.ndim)])  # the inverse


class Index(Op):
    """x[key], for any key that NumPy takes."""

    def forward(self, x: Array, *, key: Any) -> Array:
        self.x_shape, self.key = x.shape, key
        return x[key]

    def backward(self, dy: Array) -> Array:
        xp = array_module(dy)
        dx = xp.zeros(self.x_shape, dy.dtype)
        parts = self.key if isinstance(self.key, tuple) else (self.key,)
        if all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
            dx[self.key] = dy  # slices pick nothing twice
        else:
            xp.add.at(dx, self.key, dy)  # an entry that was picked twice gets both gradients
        return dx


class Concatenate(Op):
    """The parts end to end along `axis`."""

    def forward(self, *parts: Array, axis: int = 0) -> Array:
        y = array_module(parts[0]).concatenate(parts, axis=axis)
        self.axis, self.lengths = axis, [part.shape[axis] for part in parts]
        return y

    def backward(self, dy: Array) -> tuple[Array, ...]:
        cuts = [sum(self.lengths[:i]) for i in range(1, len(self.lengths))]
        return tuple(array_module(dy).split(dy, cuts, axis=self.axis))


class MaskedFill(Op):
    """x, with the constant `value` wherever `mask` is True."""

    def forward(self, x: Array, *, mask: Array, value: float) -> Array:
        self.x_shape, self.mask = x.shape, mask
        return array_module(x).where(mask, x.dtype.type(value), x)

    def backward(self, dy: Array) -> Array:
        return unbroadcast(array_module(dy).where(self.mask, dy.dtype.type(0), dy), self.x_shape)
