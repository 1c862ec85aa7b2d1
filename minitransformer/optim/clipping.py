"""Gradient clipping: one bad batch may turn the step, but not lengthen it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, array_module
from minitransformer.errors import InputError


def clip_grad_norm_(params: Tensor | Iterable[Tensor], max_norm: float) -> Array:
    """Shrink all gradients by one factor, until as one vector they are at most `max_norm` long.

    Returns their length before that, as a scalar on their device. If that is not finite, no factor
    would help, and they are left alone.
    """
    if not max_norm > 0:
        raise InputError(f"max_norm must be above 0, not {max_norm}.")
    given = [params] if isinstance(params, Tensor) else dict.fromkeys(params)
    tensors: list[Any] = [tensor for tensor in given if tensor.grad is not None]
    norm = gradient_norm(tensor.grad for tensor in tensors)
    if max_norm == math.inf:
        return norm
    xp = array_module(norm)
    if xp is np and np.isinf(norm):  # perhaps only the squares were too large for float32
        norm = gradient_norm(tensor.grad.astype(float) for tensor in tensors)
    # No `if` on the norm here: a GPU would wait.
    factor = xp.where(xp.isfinite(norm), max_norm / xp.maximum(norm, max_norm), 1)
    for tensor in tensors:
        tensor.grad *= factor
    return norm


def gradient_norm(gradients: Iterable[Array]) -> Array:
    return sum(gradient.ravel() @ gradient.ravel() for gradient in gradients) ** 0.5
