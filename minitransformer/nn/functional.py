"""The layers as functions of tensors. Each checks its arguments, then runs one op or its twin."""

from collections.abc import Sequence
from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor
from minitransformer.backend import array_module, to_host
from minitransformer.cuda import dropout_mask
from minitransformer.errors import InputError, unknown
from minitransformer.nn.arguments import (
    attention_mask,
    broadcast_shape,
    first_position,
    require_rate,
    require_shapes,
    tensors,
    token_ids,
)
from minitransformer.nn.composed import record_attention, run
from minitransformer.ops.positions import sinusoidal_positions

__all__ = [
    "attention",
    "concatenate",
    "cross_entropy",
    "dropout",
    "embedding",
    "layer_norm",
    "learned_frequencies",
    "learned_positions",
    "linear",
    "linear_cross_entropy",
    "positional_encoding",
    "record_attention",
    "relu",
    "residual_dropout",
    "sinusoidal_positions",
    "softmax",
]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b: (..., in) -> (..., out)."""
    x, weight, bias = tensors(x, weight, bias)
    fits = weight.ndim == 2 and x.shape[-1:] == weight.shape[1:]
    fits = fits and (bias is None or bias.shape == weight.shape[:1])
    rule = "x (..., in), weight (out, in) and bias (out,)"
    require_shapes(fits, "linear", rule, x=x, weight=weight, bias=bias)
    return run(ops.Linear, x, weight, bias)


def relu(x: Tensor) -> Tensor:
    return run(ops.ReLU, as_tensor(x))


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    x = as_tensor(x)
    require_shapes(-x.ndim <= axis < x.ndim, "softmax", f"an x that has an axis {axis}", x=x)
    if axis in (-1, x.ndim - 1):
        return run(ops.Softmax, x)
    return run(ops.Softmax, x.swapaxes(axis, -1)).swapaxes(axis, -1)


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Any = None) -> Tensor:
    """softmax(q kᵀ / √K) v. The boolean `mask` (..., T, S) is True where a query may attend."""
    q, k, v = tensors(q, k, v)
    fits = min(q.ndim, k.ndim, v.ndim) >= 2 and q.shape[-1] == k.shape[-1]
    fits = fits and k.shape[-2] == v.shape[-2] > 0
    fits = fits and broadcast_shape(q.shape[:-2], k.shape[:-2], v.shape[:-2]) is not None
    require_shapes(fits, "attention", "q (..., T, K), and k and v (..., S, K)", q=q, k=k, v=v)
    if mask is not None:
        batch = broadcast_shape(q.shape[:-2], k.shape[:-2]) or ()
        mask = attention_mask(mask, (*batch, q.shape[-2], k.shape[-2]), like=q)
    return run(ops.Attention, q, k, v, mask=mask)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """Give each row of x (..., D) mean 0 and variance 1, then scale by `gain` and add `bias`."""
    x, gain, bias = tensors(x, gain, bias)
    fits = x.ndim > 0 and gain.shape == bias.shape == x.shape[-1:]
    require_shapes(fits, "layer_norm", "x (..., D), gain and bias (D,)", x=x, gain=gain, bias=bias)
    if not eps >= 0:
        raise InputError(f"eps must be a number from 0 up, not {eps}.")
    return run(ops.LayerNorm, x, gain, bias, eps=float(eps))


def embedding(table: Tensor, ids: Any) -> Tensor:
    """The rows of `table` (V, D) for integer `ids` (...): (..., D)."""
    table = as_tensor(table)
    require_shapes(table.ndim == 2, "embedding", "a table (V, D)", table=table)
    return run(ops.Embedding, table, ids=token_ids(ids, table, len(table)))


def positional_encoding(x: Tensor, start: int = 0) -> Tensor:
    """√D x + sinusoids, for embeddings x (..., T, D) whose first position is `start`."""
    x = as_tensor(x)
    require_shapes(x.ndim >= 2, "positional_encoding", "x (..., T, D)", x=x)
    return run(ops.PositionalEncoding, x, start=first_position(start))


def learned_positions(x: Tensor, table: Tensor, start: int = 0) -> Tensor:
    """√D x + table[start : start + T], for x (..., T, D) and a table with a row a position."""
    x, table = tensors(x, table)
    fits = x.ndim >= 2 and table.shape[1:] == x.shape[-1:]
    rule = "x (..., T, D) and a table (positions, D)"
    require_shapes(fits, "learned_positions", rule, x=x, table=table)
    return run(ops.LearnedPositions, x, table, start=first_position(start))


def learned_frequencies(x: Tensor, frequencies: Tensor, start: int = 0) -> Tensor:
    """√D x + sinusoids, for x (..., T, D), with a frequency to learn for each pair of columns."""
    x, frequencies = tensors(x, frequencies)
    fits = x.ndim >= 2 and frequencies.shape == ((x.shape[-1] + 1) // 2,)
    rule = "x (..., T, D) and frequencies (ceil(D / 2),)"
    require_shapes(fits, "learned_frequencies", rule, x=x, frequencies=frequencies)
    return run(ops.LearnedFrequencies, x, frequencies, start=first_position(start))


def dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """While training, zero each entry with probability p, and scale the rest by 1 / (1 - p)."""
    x = as_tensor(x)
    require_rate("The dropout rate", p)
    return run(ops.Dropout, x, keep=dropout_mask(x.data, p)) if training and p else x


def residual_dropout(x: Tensor, branch: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """x + dropout(branch)"""
    x, branch = tensors(x, branch)
    require_rate("The dropout rate", p)
    rule = "a sublayer whose output has the shape of its input"
    require_shapes(x.shape == branch.shape, "A residual connection", rule, input=x, output=branch)
    if not (training and p):
        return x + branch
    return run(ops.ResidualDropout, x, branch, keep=dropout_mask(branch.data, p))


def cross_entropy(
    logits: Tensor,
    targets: Any,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """The "mean" or "sum" of the losses of logits (N, V) for integer targets (N,).

    Rows whose target is `ignore_index` do not count. With no row that counts, the loss is 0.
    """
    logits, targets = as_tensor(logits), to_host(targets)
    if reduction not in ("mean", "sum"):
        raise unknown("reduction", reduction, ("mean", "sum"))
    require_rate("label_smoothing", label_smoothing, may_be_one=True)
    fits = logits.ndim == 2 and targets.shape == logits.shape[:1]
    rule = "logits (N, V) and targets (N,)"
    require_shapes(fits, "cross_entropy", rule, logits=logits, targets=targets)
    total = run(
        ops.CrossEntropy,
        logits,
        targets=token_ids(targets, logits, logits.shape[1], ignored=ignore_index),
        ignore_index=ignore_index,
        label_smoothing=float(label_smoothing),
    )
    return total if reduction == "sum" else total / max(int((targets != ignore_index).sum()), 1)


def linear_cross_entropy(
    x: Tensor, weight: Tensor, targets: Any, label_smoothing: float = 0.0
) -> Tensor:
    """cross_entropy(linear(x, weight), targets, reduction="sum"), in far less time and memory."""
    (x, weight), targets = tensors(x, weight), array_module(targets).asarray(targets)
    require_rate("label_smoothing", label_smoothing, may_be_one=True)
    fits = weight.ndim == 2 and targets.ndim == 1 and x.shape == (len(targets), weight.shape[1])
    rule = "x (N, D), weight (V, D) and targets (N,)"
    require_shapes(fits, "linear_cross_entropy", rule, x=x, weight=weight, targets=targets)
    ids, smoothing = token_ids(targets, weight, len(weight)), float(label_smoothing)
    return run(ops.LinearCrossEntropy, x, weight, targets=ids, label_smoothing=smoothing)


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return apply(ops.Concatenate, *tensors(*parts), axis=axis)
