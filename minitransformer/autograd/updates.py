"""`p -= lr * p.grad`. Under `no_grad` it moves the weight p. Elsewhere it makes a new tensor."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

from minitransformer.autograd.modes import grad_enabled, in_place
from minitransformer.errors import warn

# Inside these, `h = self.bias; h += x` computes h, and must leave the bias alone.
FORWARD_PASSES = {"forward", "loss", "embed", "encode", "decode", "logits"}


def augmented(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The method for `-=`, given the function for `-`."""

    def method(self: Any, other: Any) -> Any:
        result = operation(self, other)
        if not self._is_weight() or result.shape != self.shape:
            return result
        stack = traceback.walk_stack(sys._getframe())
        if any(frame.f_code.co_name in FORWARD_PASSES for frame, _ in stack):
            return result
        if in_place.get():
            self._stepped_with = self.grad  # see RequiresGrad in tensor.py
            return _moved(self, result)
        if grad_enabled.get() and (self.grad is not None or self._is_parameter):
            warn(
                "Update a weight inside `with mt.no_grad():`. Outside it, `p -= step` gives the "
                "name p to a new tensor. If you want that, write `p = p - step`."
            )
        result._update_of = self  # see `assigned`
        return result

    return method


def assigned(name: str, parameter: Any, value: Any) -> Any:
    """What a module keeps when a plain tensor or an array is assigned over a parameter."""
    if getattr(value, "_update_of", None) is parameter:  # layer.weight -= step
        return _moved(parameter, value)
    warn(
        f"{name} is no longer a parameter, so it will be neither trained nor saved. To change its "
        "values, assign to its .data. To replace it, assign an nn.Parameter."
    )
    return value


def _moved(weight: Any, result: Any) -> Any:
    # A new array, so that a graph which saved the old weights stays right.
    weight.data = result.data.astype(weight.dtype, copy=False)
    return weight
