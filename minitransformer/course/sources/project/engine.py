"""The autograd engine: arrays that remember how they were computed, and find their gradients."""

from contextlib import contextmanager

import numpy as np

rng = np.random.default_rng(0)  # draws the initial weights and the dropout masks


class Op:
    """A step on plain arrays: `forward` gives y, and `backward` turns dy into each input's dx."""


class Tensor:
    def __init__(self, data, *, op=None, parents=()):
        self.data, self.shape = np.asarray(data), np.shape(data)
        self.op, self.parents, self.grad = op, parents, None  # a leaf has no op and no parents

    def shares(self, dy):
        """Run the op's backward pass. Return (parent, its share of the gradient) pairs."""
        result = self.op.backward(np.asarray(dy, self.data.dtype)) if self.op else []
        shares = result if isinstance(result, tuple | list) else [result]
        return list(zip(self.parents, shares, strict=False))

    def backward(self):
        """Add the gradient of this number to the `grad` of each leaf that it was made from."""
        gradients = backward_walk(parents_first(self), np.ones_like(self.data))
        for tensor, gradient in gradients.items():
            if tensor.op is None:
                tensor.grad = gradient if tensor.grad is None else tensor.grad + gradient

    def __add__(self, other):
        return apply(Add, self, other)

    def __mul__(self, other):
        return apply(Multiply, self, other)

    def reshape(self, *shape):
        return apply(Reshape, self, shape=shape)

    def swapaxes(self, *axes):
        return apply(SwapAxes, self, axes=axes)

    def __getitem__(self, key):
        return apply(Index, self, key=key)

    __radd__, __rmul__ = __add__, __mul__
    __array_ufunc__ = None  # so that NumPy leaves `array + tensor` to the tensor

    # if used
    def __neg__(self):
        return self * -1

    # if used
    def __sub__(self, other):
        return self + other * -1

    # if used
    def __truediv__(self, other):
        return self * other**-1.0

    # if used
    def __pow__(self, exponent):
        return apply(Power, self, exponent=exponent)

    # if used
    def __matmul__(self, other):
        return apply(MatMul, self, other)

    # if used
    def __len__(self):
        return len(self.data)

    # if used
    def __float__(self):
        return float(self.data)

    # if used
    def transpose(self, *axes):
        return apply(Transpose, self, axes=np.ravel(axes or range(self.data.ndim)[::-1]))

    # if used
    @property
    def T(self):
        return self.transpose()

    # if used
    @property
    def mT(self):
        return self.swapaxes(-1, -2)

    # if used
    @property
    def ndim(self):
        return self.data.ndim

    # if used
    @property
    def dtype(self):
        return self.data.dtype

    # if used
    def sum(self, axis=None, keepdims=False):
        return apply(Sum, self, axis=axis, keepdims=keepdims)

    # if used
    def mean(self, axis=None, keepdims=False):
        total = self.sum(axis, keepdims)
        return total * (total.data.size / self.data.size)

    # if used
    def masked_fill(self, mask, value):
        return self * ~mask + np.where(mask, value, 0)

    # if used
    def argmax(self, axis=None):
        return self.data.argmax(axis)

    def item(self):
        return self.data.item()

    # if used
    def numpy(self):
        return self.data.copy()

    # if used
    def detach(self):
        return Tensor(self.data)


def apply(op_class, *inputs, **options):
    """Run an op on tensors or constants, and return a tensor that remembers it."""
    dtype = next(x.data.dtype for x in inputs if isinstance(x, Tensor))  # float32 stays float32
    inputs = [x if isinstance(x, Tensor | None) else Tensor(np.asarray(x, dtype)) for x in inputs]
    op = op_class()
    op.needs_input_grad = tuple(x is not None for x in inputs)  # None stands for no bias
    y = op.forward(*[None if x is None else x.data for x in inputs], **options)
    return Tensor(np.asarray(y, dtype), op=op, parents=tuple(x for x in inputs if x is not None))


# if used
def no_grad():
    """This engine always records. A graph that nobody keeps is simply freed."""
    return contextmanager(lambda: (yield))()


# if used
def array_module(array):
    return np


from exercises.parents_first import parents_first
from exercises.backward_walk import backward_walk
from exercises.unbroadcast import unbroadcast


class Add(Op):
    def forward(self, a, b):
        self.shapes = a.shape, b.shape
        return a + b

    def backward(self, dy):
        return [unbroadcast(dy, shape) for shape in self.shapes]


class Multiply(Op):
    def forward(self, a, b):
        self.a, self.b = a, b
        return a * b

    def backward(self, dy):
        return unbroadcast(dy * self.b, self.a.shape), unbroadcast(dy * self.a, self.b.shape)


class Reshape(Op):
    def forward(self, x, *, shape):
        self.x_shape = x.shape
        return x.reshape(*shape)

    def backward(self, dy):
        return dy.reshape(self.x_shape)


class SwapAxes(Op):
    def forward(self, x, *, axes):
        self.axes = axes
        return x.swapaxes(*axes)

    def backward(self, dy):
        return dy.swapaxes(*self.axes)


# if used
class Transpose(Op):
    def forward(self, x, *, axes):
        self.axes = np.mod(axes, x.ndim)
        return x.transpose(self.axes)

    def backward(self, dy):
        return dy.transpose(np.argsort(self.axes))


# if used
class Power(Op):
    def forward(self, x, *, exponent):
        self.x, self.exponent = x, exponent
        return x**exponent

    def backward(self, dy):
        return dy * self.exponent * self.x ** (self.exponent - 1)


# if used
class MatMul(Op):
    def forward(self, a, b):
        self.a, self.b = a, b
        return a @ b

    def backward(self, dy):
        da, db = dy @ self.b.mT, self.a.mT @ dy
        return unbroadcast(da, self.a.shape), unbroadcast(db, self.b.shape)


class Index(Op):
    def forward(self, x, *, key):
        self.x, self.key = x, key
        return x[key]

    def backward(self, dy):
        dx = np.zeros_like(self.x)
        np.add.at(dx, self.key, dy)
        return dx


# if used
class Sum(Op):
    def forward(self, x, *, axis, keepdims):
        y = x.sum(axis, keepdims=True)
        self.x_shape, self.y_shape = x.shape, y.shape
        return y if keepdims else y.squeeze(axis)

    def backward(self, dy):
        return np.broadcast_to(dy.reshape(self.y_shape), self.x_shape)
