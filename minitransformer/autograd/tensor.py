"""`Tensor`, an array that remembers how it was made; `apply`, which makes one; and `grad`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from minitransformer import cuda, ops
from minitransformer.autograd.dispatch import replacement_for, suspended
from minitransformer.autograd.graph import Node, Vertex, backpropagate
from minitransformer.autograd.modes import grad_enabled, watchers
from minitransformer.backend import (
    Array,
    Shape,
    array_module,
    device_of,
    is_array,
    on_device_of,
    to_host,
)
from minitransformer.errors import InputError
from minitransformer.ops.reductions import Axis


class Tensor:
    """A copy of an array, in `.data`. `backward()` puts gradients in `.grad` of the leaves.

    float32 and float64 are kept; any other numbers become float64.
    """

    __array_ufunc__ = None  # makes `array - tensor` call our __rsub__, not a loop of NumPy's

    grad: Array | None = None
    node: Node | None = None  # the op that made this tensor; None for a leaf
    requires_grad = False

    def __init__(self, data: Any, requires_grad: bool = False) -> None:
        data = data.data if isinstance(data, Tensor) else data
        array = array_module(data).array(data)
        if array.dtype.kind not in "biuf":
            raise InputError(f"A tensor holds real numbers, not values of type {array.dtype}.")
        self.data: Array = array if array.dtype in ("float32", "float64") else array.astype(float)
        self.requires_grad = requires_grad

    def backward(self, dy: Any = None, retain_graph: bool = False) -> None:
        """Add to each leaf's `.grad` its gradient, given ours: `dy`, which is 1 for a scalar."""
        for leaf, gradient in _gradients(self, dy, None, retain_graph).items():
            if leaf.grad is not None:
                gradient += leaf.grad  # into our own copy, which stays an array even with no axes
            leaf.grad = gradient

    @property
    def vertex(self) -> Vertex:
        """What stands for this tensor in the graph."""
        return self.node or self

    # What the array is

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        made_by = f", op={self.node.name}" if self.node else ""
        flag = ", requires_grad=True" if self.requires_grad and not self.node else ""
        name = type(self).__name__
        values = np.array2string(to_host(self.data), separator=", ", prefix=f"{name}(")
        return f"{name}({values}{made_by}{flag})"

    # Leaving the graph

    def detach(self) -> Tensor:
        return Tensor(self.data)

    def item(self) -> float:
        return float(self.data.item())

    __float__ = item

    def __bool__(self) -> bool:
        return bool(self.data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(to_host(self.data), dtype=dtype)

    # Ops, as NumPy spells them

    def __add__(self, other: Any) -> Tensor:
        return apply(ops.Add, self, as_tensor(other, like=self))

    def __sub__(self, other: Any) -> Tensor:
        return apply(ops.Subtract, self, as_tensor(other, like=self))

    def __mul__(self, other: Any) -> Tensor:
        return apply(ops.Multiply, self, as_tensor(other, like=self))

    def __truediv__(self, other: Any) -> Tensor:
        return apply(ops.Divide, self, as_tensor(other, like=self))

    def __pow__(self, other: Any) -> Tensor:
        return apply(ops.Power, self, as_tensor(other, like=self))

    def __matmul__(self, other: Any) -> Tensor:
        other = as_tensor(other, like=self)
        if 0 in (self.ndim, other.ndim) or self.shape[-1] != other.shape[-min(other.ndim, 2)]:
            raise InputError(f"Cannot multiply shapes {self.shape} @ {other.shape}.")
        if other.ndim == 1:  # a vector on the right is a column,
            return (self @ other[:, None])[..., 0]
        if self.ndim == 1:  # and on the left a row
            return (self[None] @ other)[..., 0, :]
        return apply(ops.MatMul, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Tensor:
        return as_tensor(other, like=self) - self

    def __rtruediv__(self, other: Any) -> Tensor:
        return as_tensor(other, like=self) / self

    def __rpow__(self, other: Any) -> Tensor:
        return as_tensor(other, like=self) ** self

    def __rmatmul__(self, other: Any) -> Tensor:
        return as_tensor(other, like=self) @ self

    def __neg__(self) -> Tensor:
        return self * -1

    def __getitem__(self, key: Any) -> Tensor:
        parts = key if isinstance(key, tuple) else (key,)
        return apply(ops.Index, self, key=tuple(_own_index(part) for part in parts))

    def exp(self) -> Tensor:
        return apply(ops.Exp, self)

    def log(self) -> Tensor:
        return apply(ops.Log, self)

    def tanh(self) -> Tensor:
        return apply(ops.Tanh, self)

    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return apply(ops.Sum, self, axis=axis, keepdims=keepdims)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        total = self.sum(axis, keepdims)
        return total / (self.data.size / max(total.data.size, 1))

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        return apply(ops.Max, self, axis=axis, keepdims=keepdims)

    def reshape(self, *shape: Any) -> Tensor:
        return apply(ops.Reshape, self, shape=_as_tuple(shape))

    def transpose(self, *axes: Any) -> Tensor:
        return apply(ops.Transpose, self, axes=_as_tuple(axes) or tuple(range(self.ndim))[::-1])

    def swapaxes(self, first: int, second: int) -> Tensor:
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.transpose(axes)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)


def apply(op_class: type[ops.Op], *inputs: Any, **options: Any) -> Tensor:
    """Run an op forward on tensors, and record it in the graph if a gradient may be asked for."""
    if not (isinstance(op_class, type) and hasattr(op_class, "forward")):
        raise InputError(f"apply() takes an Op class with a forward method, not {op_class!r}.")
    like = next((x for x in inputs if isinstance(x, Tensor)), None)
    arrays = [_input_array(x, like) for x in inputs]
    parents = [
        x.vertex if isinstance(x, Tensor) and x.requires_grad and grad_enabled.get() else None
        for x in inputs
    ]

    chosen = replacement_for(op_class)  # the user's op, else on a GPU a kernel, else our own
    replaces = None if chosen is op_class else op_class
    if like is not None and type(like.data) is not np.ndarray and not replaces:
        chosen = cuda.fused_for(op_class, arrays, options)
    op = chosen()
    op.needs_input_grad = tuple(parent is not None for parent in parents)
    with suspended(replaces) if replaces else nullcontext():
        output = _output_array(op, op.forward(*arrays, **options), arrays)
    for watcher in watchers.get():
        watcher.after_forward(op, arrays, options, output)

    y = Tensor.__new__(Tensor)  # not Tensor(output), which would copy it
    y.data = output
    if any(op.needs_input_grad):
        y.requires_grad, y.node = True, Node(op, parents, output, replaces)
    return y


def grad(
    y: Tensor, inputs: Sequence[Tensor], dy: Any = None, retain_graph: bool = False
) -> list[Array | None]:
    """The gradient of `y` with respect to each input (None if unused). No `.grad` is written."""
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    for position, x in enumerate(inputs):
        if not (isinstance(x, Tensor) and x.requires_grad):
            raise InputError(f"Input {position} of grad() is not a tensor with requires_grad=True.")
    gradients = _gradients(y, dy, {x.vertex for x in inputs}, retain_graph)
    return [gradients.get(x.vertex) for x in inputs]


def as_tensor(value: Any, like: Tensor | None = None) -> Tensor:
    """A tensor as it is; anything else as a constant, with the type and device of `like`."""
    if isinstance(value, Tensor):
        return value
    constant = Tensor(value)
    if like is not None:  # so that x / np.sqrt(8) does not turn float32 into float64
        constant.data = on_device_of(like.data, constant.data, like.dtype)
    return constant


def _gradients(
    y: Tensor, dy: Any, wanted: set[Vertex] | None, retain_graph: bool
) -> dict[Vertex, Array]:
    if not y.requires_grad:
        raise InputError(
            "This tensor has no graph to go back through. Either none of its inputs has "
            "requires_grad=True, or it was made under no_grad(), or from another tensor's .data."
        )
    xp = array_module(y.data)
    if dy is None and y.data.size != 1:
        raise InputError(f"Only a scalar needs no dy. Pass one of shape {y.shape}, or sum first.")
    dy = xp.ones_like(y.data) if dy is None else on_device_of(y.data, as_tensor(dy).data, y.dtype)
    if dy.shape != y.shape:
        raise InputError(f"dy has shape {dy.shape}, but the tensor has shape {y.shape}.")
    gradients = backpropagate(y.vertex, dy, wanted, retain_graph)
    # Copies, one at a time: ops may return one array for two inputs, or a read-only view.
    return {vertex: xp.array(gradients.pop(vertex)) for vertex in list(gradients)}


def _input_array(value: Any, like: Tensor | None) -> Array | None:
    if isinstance(value, Tensor) and like is not None:
        if type(value.data) is not type(like.data) and device_of(value.data) != device_of(
            like.data
        ):
            raise InputError("One tensor is on the cpu and another on cuda. Move them together.")
        return value.data
    if is_array(value) and value.dtype.kind in "biu":  # ids and masks stay what they are
        return value.copy() if like is None else on_device_of(like.data, value.copy())
    return None if value is None else as_tensor(value, like).data


def _output_array(op: ops.Op, output: Any, inputs: list[Array | None]) -> Array:
    """What forward returned, as an array that is no more precise than its inputs."""
    if not (is_array(output) or isinstance(output, float | np.number)):
        raise InputError(
            f"{type(op).__name__}.forward must return one array, not {type(output).__name__}."
        )
    types = {x.dtype for x in inputs if x is not None and x.dtype.kind == "f"}
    return array_module(output).asarray(output, dtype=max(types) if types else float)


def _own_index(part: Any) -> Any:
    """A copy of an index array, so that changing it later cannot change the gradient."""
    if isinstance(part, list):
        return np.array(part) if part else np.array([], int)
    return part.copy() if is_array(part) else part


def _as_tuple(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Both f(2, 3) and f((2, 3)) mean (2, 3)."""
    packed = len(arguments) == 1 and isinstance(arguments[0], tuple | list)
    return tuple(arguments[0]) if packed else arguments
