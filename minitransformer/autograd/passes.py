"""Calling an op's two passes, and holding what they return to the contract of ops/op.py."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import watchers
from minitransformer.backend import Array, array_module, is_array
from minitransformer.errors import InputError
from minitransformer.ops import Op


class BackwardError(InputError):
    """A backward pass returned something that cannot be the gradients of its inputs."""


def run_forward(op: Op, inputs: Sequence[Array | None], options: dict[str, Any]) -> Array:
    """One array, which is no more precise than the inputs."""
    with dispatch.inside(type(op)):
        output = op.forward(*inputs, **options)
    if not (is_array(output) or isinstance(output, float | np.number)):
        raise InputError(
            f"{type(op).__name__}.forward must return one array, not {type(output).__name__}."
        )
    types = {x.dtype for x in inputs if x is not None and x.dtype.kind == "f"}
    output = array_module(output).asarray(output, dtype=max(types) if types else float)
    for watcher in watchers.get():
        watcher.after_forward(op, inputs, options, output)
    return output


def run_backward(op: Op, dy: Array, parents: Sequence[Any]) -> list[Array | None]:
    """A gradient for each parent that is not None, with that parent's shape and type."""
    name, count = type(op).__name__, len(parents)
    if not hasattr(op, "backward"):
        raise BackwardError(f"{name} has no backward method.")
    with dispatch.inside(type(op)):
        result = op.backward(dy)
    gradients = list(result) if isinstance(result, tuple | list) else [result]
    for watcher in watchers.get():
        watcher.after_backward(op, dy, gradients)
    if len(gradients) < count or any(extra is not None for extra in gradients[count:]):
        raise BackwardError(
            f"{name}.backward returned {len(gradients)} gradient(s) for {count} input(s). "
            "Return one for each positional input of forward, in the same order."
        )
    return [None if x is None else _fitted(name, i, gradients[i], x) for i, x in enumerate(parents)]


def _fitted(name: str, position: int, gradient: Any, parent: Any) -> Array:
    shape = getattr(gradient, "shape", None)
    if shape != parent.shape or not hasattr(gradient, "astype"):
        found = f"shape {shape}" if is_array(gradient) else repr(gradient)
        raise BackwardError(
            f"{name}.backward returned {found} for input {position}, "
            f"which needs an array of shape {parent.shape}."
        )
    return gradient.astype(parent.dtype, copy=False)
