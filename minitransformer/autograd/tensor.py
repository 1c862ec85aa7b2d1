"""`Tensor`, an array that remembers how it was made; `apply`, which makes one; and `grad`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitransformer import ops
from minitransformer.autograd import dispatch
from minitransformer.autograd.graph import Node, Vertex, backpropagate
from minitransformer.autograd.modes import grad_enabled
from minitransformer.autograd.passes import run_forward
from minitransformer.autograd.spelling import numpy_spelling
from minitransformer.autograd.updates import augmented
from minitransformer.autograd.values import Values, warn_of_cut
from minitransformer.backend import Array, Shape, array_module, device_of, is_array, on_device_of
from minitransformer.errors import InputError
from minitransformer.ops.reductions import Axis


class Data:
    """`p.data = p - step` stores the tensor's array. With no __get__, reading costs nothing."""

    def __set__(self, tensor: Any, value: Any) -> None:
        vars(tensor)["data"] = value.data.copy() if isinstance(value, Values) else value


class RequiresGrad:
    """A loop that marks p again after each `p -= step` takes it for new, so it has no gradient."""

    def __set__(self, tensor: Any, value: bool) -> None:
        if value and vars(tensor).pop("_stepped_with", None) is tensor.grad:
            tensor.grad = None
        vars(tensor)["requires_grad"] = value


class Tensor(Values):
    """A copy of an array, in `.data`. `backward()` puts gradients in `.grad` of the leaves.

    float32 and float64 are kept; any other numbers become float64.
    """

    data: Array = Data()
    grad: Array | None = None
    node: Node | None = None  # the op that made this tensor; None for a leaf
    requires_grad: Any = RequiresGrad()
    _is_parameter = False

    def __init__(self, data: Any, requires_grad: bool = False) -> None:
        if isinstance(data, list | tuple):
            warn_of_cut(data, "A tensor made of a list", "F.stack")
        data = data.data if isinstance(data, Tensor) else data
        array = array_module(data).array(data)
        if array.dtype.kind not in "biuf":
            raise InputError(f"A tensor holds real numbers, not values of type {array.dtype}.")
        self.data = array if array.dtype in ("float32", "float64") else array.astype(float)
        self.requires_grad = requires_grad

    def backward(self, dy: Any = None, retain_graph: bool = False) -> None:
        """Add to each leaf's `.grad` its gradient, given ours: `dy`, which is 1 for a scalar."""
        for leaf, gradient in _copies(gradients_of(self, dy, None, retain_graph)).items():
            if leaf.grad is not None:
                gradient += leaf.grad  # into our own copy, which stays an array even with no axes
            leaf.grad = gradient

    def detach(self) -> Tensor:
        """A copy that is outside the graph, so no gradient flows back through it."""
        return Tensor(self.data)

    @property
    def vertex(self) -> Vertex:
        """What stands for this tensor in the graph."""
        return self.node or self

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

    def _is_weight(self) -> bool:
        return self._is_parameter or (self.requires_grad and self.node is None)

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
    __iadd__, __isub__ = augmented(operator.add), augmented(operator.sub)
    __imul__, __itruediv__ = augmented(operator.mul), augmented(operator.truediv)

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
        """e to the power of each entry."""
        return apply(ops.Exp, self)

    def log(self) -> Tensor:
        """The natural logarithm of each entry."""
        return apply(ops.Log, self)

    def tanh(self) -> Tensor:
        """The hyperbolic tangent of each entry."""
        return apply(ops.Tanh, self)

    def sqrt(self) -> Tensor:
        """The square root of each entry."""
        return self**0.5

    def abs(self) -> Tensor:
        """The absolute value of each entry, with slope 0 at the kink."""
        return self * array_module(self.data).sign(self.data)

    __abs__ = abs

    def masked_fill(self, mask: Any, value: float | Tensor) -> Tensor:
        """This tensor, with `value` wherever `mask` is True."""
        mask = as_tensor(mask, like=self) != 0
        if isinstance(value, Tensor):  # which gets the gradient of those entries
            return self.masked_fill(mask, 0) + value.masked_fill(~mask, 0)
        return apply(ops.MaskedFill, self, mask=mask, value=value)

    @numpy_spelling
    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        """The sum along `axis`, or of all the entries."""
        return apply(ops.Sum, self, axis=axis, keepdims=keepdims)

    @numpy_spelling
    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        """The mean along `axis`, or of all the entries."""
        total = self.sum(axis, keepdims)
        return total / (self.data.size / max(total.data.size, 1))

    @numpy_spelling
    def max(self, axis: Axis = None, keepdims: bool = False) -> Tensor:
        """The largest value along `axis`, or of all. `argmax` gives its place."""
        return apply(ops.Max, self, axis=axis, keepdims=keepdims)

    def reshape(self, *shape: Any) -> Tensor:
        """The same entries in another shape. One length may be -1."""
        return apply(ops.Reshape, self, shape=_as_tuple(shape))

    def transpose(self, *axes: Any) -> Tensor:
        """All the axes in a new order, by default reversed. To exchange two, use `swapaxes`."""
        return apply(ops.Transpose, self, axes=_as_tuple(axes) or tuple(range(self.ndim))[::-1])

    def swapaxes(self, first: int, second: int) -> Tensor:
        """This tensor with two of its axes exchanged."""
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
    arrays = [_array(x, like) for x in inputs]
    chosen = dispatch.choose(op_class, arrays, options)
    if not isinstance(chosen, type):  # a composed form, which applies smaller ops
        return chosen(*as_tensors(*inputs), **options)

    parents = [
        x.vertex if isinstance(x, Tensor) and x.requires_grad and grad_enabled.get() else None
        for x in inputs
    ]
    op = chosen()
    op.needs_input_grad = tuple(parent is not None for parent in parents)
    output = run_forward(op, arrays, options)
    node = Node(op, parents, output) if any(op.needs_input_grad) else None
    y = Tensor.__new__(Tensor)  # not Tensor(output), which would copy it
    vars(y).update(data=output, node=node, requires_grad=node is not None)
    return y


def grad(
    y: Tensor, inputs: Sequence[Tensor], dy: Any = None, retain_graph: bool = False
) -> list[Array | None]:
    """The gradient of `y` with respect to each input (None if unused). No `.grad` is written."""
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    for position, x in enumerate(inputs):
        if not (isinstance(x, Tensor) and x.requires_grad):
            raise InputError(f"Input {position} of grad() is not a tensor with requires_grad=True.")
    gradients = _copies(gradients_of(y, dy, {x.vertex for x in inputs}, retain_graph))
    return [gradients.get(x.vertex) for x in inputs]


def as_tensor(value: Any, like: Tensor | None = None) -> Tensor:
    """A tensor as it is; anything else as a constant, with the type and device of `like`."""
    if isinstance(value, Tensor):
        return value
    constant = Tensor(value)
    if like is not None:  # so that x / np.sqrt(8) does not turn float32 into float64
        constant.data = on_device_of(like.data, constant.data, like.dtype)
    return constant


def as_tensors(*values: Any) -> list[Any]:
    """Each value as a tensor, like the first one that already is. None stays None."""
    like = next((value for value in values if isinstance(value, Tensor)), None)
    return [None if value is None else as_tensor(value, like) for value in values]


def gradients_of(
    y: Tensor, dy: Any = None, wanted: set[Vertex] | None = None, retain_graph: bool = False
) -> dict[Vertex, Array]:
    """`backpropagate` from a tensor. Ops may share these arrays, so do not write into them."""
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
    return backpropagate(y.vertex, dy, wanted, retain_graph)


def _copies(gradients: dict[Vertex, Array]) -> dict[Vertex, Array]:
    """One at a time, so that each original is freed before the next is copied."""
    return {x: array_module(gradients[x]).array(gradients.pop(x)) for x in list(gradients)}


def _array(x: Any, like: Tensor | None) -> Array | None:
    if isinstance(x, Tensor) and like is not None:
        if type(x.data) is not type(like.data) and device_of(x.data) != device_of(like.data):
            raise InputError("One tensor is on the cpu and another on cuda. Move them together.")
        return x.data
    if is_array(x) and x.dtype.kind in "biu":  # ids and masks stay what they are
        return x.copy() if like is None else on_device_of(like.data, x.copy())
    return None if x is None else as_tensor(x, like).data


def _own_index(part: Any) -> Any:
    """A copy of an index array, so that changing it later cannot change the gradient."""
    if isinstance(part, list):
        return np.array(part) if part else np.array([], int)
    return part.copy() if is_array(part) else part


def _as_tuple(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """Both f(2, 3) and f((2, 3)) mean (2, 3)."""
    packed = len(arguments) == 1 and isinstance(arguments[0], tuple | list)
    return tuple(arguments[0]) if packed else arguments
