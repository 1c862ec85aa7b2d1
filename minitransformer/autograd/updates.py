"""`p -= lr * p.grad`. Under `no_grad` it moves the weight p. Elsewhere it makes a new tensor."""

from collections.abc import Callable
from typing import Any

from minitransformer.autograd.modes import grad_enabled, in_place
from minitransformer.autograd.values import Values
from minitransformer.errors import warn


class Unwrapped:
    """`p.data = p - step` stores the tensor's array. With no __get__, reading costs nothing."""

    def __set__(self, tensor: Any, value: Any) -> None:
        vars(tensor)["data"] = value.data.copy() if isinstance(value, Values) else value


def augmented(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The method for `-=`, given the function for `-`."""

    def method(self: Any, other: Any) -> Any:
        result = operation(self, other)
        if not self._is_weight() or result.shape != self.shape:
            return result
        if in_place.get():
            return _moved(self, result)
        if not getattr(other, "requires_grad", False):
            result._update_of = self  # see `assigned`
            if self.grad is not None and grad_enabled.get():
                warn(
                    "Update a weight inside `with mt.no_grad():`. Outside it, `p -= step` means "
                    "`p = p - step`, which only gives the name p to a new tensor."
                )
        return result

    return method


def assigned(name: str, parameter: Any, tensor: Any) -> Any:
    """What a module keeps when a plain tensor is assigned over one of its parameters."""
    if vars(tensor).get("_update_of") is parameter:  # layer.weight -= step
        return _moved(parameter, tensor)
    warn(
        f"{name} is no longer a parameter, so it will be neither trained nor saved. To change its "
        "values, assign to its .data. To replace it, assign an nn.Parameter."
    )
    return tensor


def _moved(weight: Any, result: Any) -> Any:
    # A new array, so that a graph which saved the old weights stays right.
    weight.data = result.data.astype(weight.dtype, copy=False)
    return weight
