"""One tensor from several."""

from collections.abc import Iterable
from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensors
from minitransformer.autograd.spelling import numpy_spelling
from minitransformer.errors import InputError


@numpy_spelling
def concatenate(
    parts: Iterable[Tensor] = (), axis: int = 0, *, tensors: Iterable[Tensor] = ()
) -> Tensor:
    """The parts end to end along an axis that they have. `tensors` is another name for `parts`."""
    if not (given := as_tensors(*parts, *tensors)):
        raise InputError("There are no tensors to concatenate.")
    return apply(ops.Concatenate, *given, axis=axis)


@numpy_spelling
def stack(tensors: Iterable[Tensor], axis: int = 0) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    parts = as_tensors(*tensors)
    shapes = list(dict.fromkeys(part.shape for part in parts))
    if len(shapes) != 1 or not -len(shapes[0]) - 1 <= axis <= len(shapes[0]):
        raise InputError(f"Cannot stack tensors of the shapes {shapes} along a new axis {axis}.")
    before = (slice(None),) * (axis % (len(shapes[0]) + 1))
    return concatenate([part[(*before, None)] for part in parts], axis)


def where(condition: Any, a: Any, b: Any) -> Tensor:
    """a where `condition` is True, and b elsewhere. Each gets the gradient of its own entries."""
    a, b = as_tensors(a, b)
    return b.masked_fill(condition, a)
