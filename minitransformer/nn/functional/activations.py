"""Softmax, and the activations besides the paper's ReLU."""

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor
from minitransformer.autograd.spelling import numpy_spelling
from minitransformer.errors import unknown
from minitransformer.nn.functional.arguments import require_shapes


@numpy_spelling
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """exp(x) / sum(exp(x)) along `axis`."""
    return _along(axis, ops.Softmax, as_tensor(x))


@numpy_spelling
def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """ln softmax(x) along `axis`. It stays finite where the softmax would round to 0."""
    return _along(axis, ops.LogSoftmax, as_tensor(x))


def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))"""
    return apply(ops.Sigmoid, as_tensor(x))


def silu(x: Tensor) -> Tensor:
    """x sigmoid(x)"""
    return apply(ops.SiLU, as_tensor(x))


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """x Φ(x), with Φ the standard normal distribution. "tanh" gives GPT-2's quicker form."""
    if approximate not in ("none", "tanh"):
        raise unknown("approximation", approximate, ("none", "tanh"))
    return apply(ops.TanhGELU if approximate == "tanh" else ops.GELU, as_tensor(x))


def _along(axis: int, op: type[ops.Op], x: Tensor) -> Tensor:
    require_shapes(-x.ndim <= axis < x.ndim, "softmax", f"an x that has an axis {axis}", x=x)
    if axis in (-1, x.ndim - 1):
        return apply(op, x)
    return apply(op, x.swapaxes(axis, -1)).swapaxes(axis, -1)
