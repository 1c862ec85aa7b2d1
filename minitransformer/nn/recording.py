"""Collecting attention weights, which the fused op keeps to itself."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, dispatch
from minitransformer.autograd.modes import setting
from minitransformer.backend import Array
from minitransformer.nn import composed

collected: ContextVar[list[Tensor] | None] = ContextVar("attention_weights", default=None)


def record_attention() -> AbstractContextManager[Any]:
    """Collect the (..., T, S) weights of each attention in the block, as tensors in the graph."""
    return setting(collected, [])


def recorded(weights: Tensor) -> Tensor:
    """`weights`, which inside `record_attention` also join its list."""
    if (so_far := collected.get()) is not None:
        so_far.append(weights)
    return weights


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Array | None) -> Tensor:
    """The output goes through the recorded weights, unless a user's op is to compute it."""
    weights = recorded(composed.attention_weights(q, k, mask))
    if dispatch.is_overridden(ops.Attention):
        return apply(ops.Attention, q, k, v, mask=mask)
    return weights @ v
