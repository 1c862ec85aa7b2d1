"""What a tensor does outside the graph: printing, comparing, and passing for a NumPy array."""

import operator
import sys
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from minitransformer.autograd.modes import grad_enabled
from minitransformer.autograd.spelling import numpy_spelling, spelled
from minitransformer.backend import Array, is_array, on_device_of, to_host
from minitransformer.errors import package_of, warn

# What to call in place of NumPy's function, where that is not a method of the same name.
INSTEAD = {
    **dict.fromkeys(["dot", "inner", "outer", "tensordot", "einsum"], "a @ b"),
    **dict.fromkeys(["concatenate", "hstack", "vstack", "append"], "F.concatenate"),
    **dict.fromkeys(["where", "clip"], "F.where"),
    "stack": "F.stack",
}


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        """Entry by entry: a boolean array, on the tensor's device."""
        if isinstance(other, Values):
            return compare(self.data, on_device_of(self.data, other.data))
        if is_array(other) or isinstance(other, Real | list | tuple):  # as in arithmetic: our type
            return compare(self.data, on_device_of(self.data, other, self.data.dtype))
        return NotImplemented

    return method


class Values:
    """The base class of `Tensor`. Nothing here has a gradient."""

    data: Array
    node: Any
    requires_grad: bool

    def item(self) -> float:
        """The value of a tensor with one entry, as a Python number."""
        return float(self.data.item())

    def numpy(self) -> np.ndarray:
        """A copy of the values, as a NumPy array on the host."""
        return to_host(self.data).copy()

    @numpy_spelling
    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Array:
        """The places of the largest entries, as an array of integers."""
        return self.data.argmax(axis=axis, keepdims=keepdims)

    __float__ = item
    view, permute = spelled("x.reshape(...)"), spelled("x.transpose(...)")
    unsqueeze = spelled("x[:, None], or x.reshape(...)")

    def __bool__(self) -> bool:
        return bool(self.data)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        made_by = f", op={self.node.name}" if self.node else ""
        flag = ", requires_grad=True" if self.requires_grad and not self.node else ""
        name = type(self).__name__
        values = np.array2string(to_host(self.data), separator=", ", prefix=f"{name}(")
        return f"{name}({values}{made_by}{flag})"

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = object.__hash__

    def __eq__(self, other: Any) -> Any:
        return _equality(self, other, operator.eq)

    def __ne__(self, other: Any) -> Any:
        return _equality(self, other, operator.ne)

    __array_ufunc__ = None  # makes `array - tensor` call our __rsub__, not a loop of NumPy's

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(to_host(self.data), dtype=dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's own result. If that is made of floats which needed a gradient, also a warning."""
        result, name = function._implementation(*args, **kwargs), function.__name__
        first = result[0] if isinstance(result, list | tuple) and result else result
        is_cut = isinstance(first, np.ndarray | np.generic) and first.dtype.kind == "f"
        by_user = package_of(sys._getframe(1)) not in ("numpy", "matplotlib", "minitransformer")
        if is_cut and by_user and not name.endswith(("_like", "round")):
            method = (
                f"the tensor's own .{name}()" if hasattr(self, name) else "the tensor's own ops"
            )
            warn_of_cut([*args, *kwargs.values()], f"NumPy's {name}", INSTEAD.get(name, method))
        return result


def warn_of_cut(arguments: Any, cause: str, instead: str) -> None:
    if grad_enabled.get() and _needs_gradient(arguments):
        warn(
            f"{cause} cuts the graph: no gradient will flow back to the tensors that it was given. "
            f"Use {instead}. If you want only their values, pass tensor.numpy()."
        )


def _needs_gradient(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_needs_gradient, value))
    return isinstance(value, Values) and value.requires_grad


def _equality(a: Values, b: Any, compare: Callable[[Any, Any], Any]) -> Any:
    if not isinstance(b, Values):
        return _comparison(compare)(a, b)
    try:
        entries = np.asarray(compare(to_host(a.data), to_host(b.data))).view(_Equality)
    except ValueError:  # the shapes do not broadcast
        return NotImplemented
    entries.truth = compare(id(a), id(b))
    return entries


class _Equality(np.ndarray):
    """Two tensors, compared entry by entry. Its truth is their identity, for `p in params`."""

    truth: bool | None = None

    def __bool__(self) -> bool:
        if self.truth is not None and self.size == 1 and self.item() != self.truth:
            warn("As a condition, == asks if two tensors are one object. Compare their .item().")
        return super().__bool__() if self.truth is None else self.truth

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]  # what is computed from it is an ordinary array
