"""The paper's layers as functions of tensors. Each checks its arguments, then applies one op."""

from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor, as_tensors, dispatch
from minitransformer.backend import array_module
from minitransformer.nn import recording
from minitransformer.nn.functional.arguments import (
    attention_mask,
    broadcast_shape,
    first_position,
    norm_eps,
    require_rate,
    require_shapes,
    token_ids,
)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b: (..., in) -> (..., out)."""
    x, weight, bias = as_tensors(x, weight, bias)
    fits = weight.ndim == 2 and x.shape[-1:] == weight.shape[1:]
    fits = fits and (bias is None or bias.shape == weight.shape[:1])
    rule = "x (..., in), weight (out, in) and bias (out,)"
    require_shapes(fits, "linear", rule, x=x, weight=weight, bias=bias)
    return apply(ops.Linear, x, weight, bias)


def relu(x: Tensor) -> Tensor:
    """max(x, 0)"""
    return apply(ops.ReLU, as_tensor(x))


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Any = None) -> Tensor:
    """softmax(q kᵀ / √K) v. The boolean `mask` (..., T, S) is True where a query may attend."""
    q, k, v = as_tensors(q, k, v)
    fits = min(q.ndim, k.ndim, v.ndim) >= 2 and q.shape[-1] == k.shape[-1]
    fits = fits and k.shape[-2] == v.shape[-2] > 0
    fits = fits and broadcast_shape(q.shape[:-2], k.shape[:-2], v.shape[:-2]) is not None
    require_shapes(fits, "attention", "q (..., T, K), and k and v (..., S, K)", q=q, k=k, v=v)
    if mask is not None:
        batch = broadcast_shape(q.shape[:-2], k.shape[:-2]) or ()
        mask = attention_mask(mask, (*batch, q.shape[-2], k.shape[-2]), like=q)
    if recording.collected.get() is not None:
        return recording.attention(q, k, v, mask)
    return apply(ops.Attention, q, k, v, mask=mask)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """Give each row of x (..., D) mean 0 and variance 1, then scale by `gain` and add `bias`."""
    x, gain, bias = as_tensors(x, gain, bias)
    fits = x.ndim > 0 and gain.shape == bias.shape == x.shape[-1:]
    require_shapes(fits, "layer_norm", "x (..., D), gain and bias (D,)", x=x, gain=gain, bias=bias)
    return apply(ops.LayerNorm, x, gain, bias, eps=norm_eps(eps))


def embedding(table: Tensor, ids: Any) -> Tensor:
    """The rows of `table` (V, D) for integer `ids` (...): (..., D)."""
    table = as_tensor(table)
    require_shapes(table.ndim == 2, "embedding", "a table (V, D)", table=table)
    return apply(ops.Embedding, table, ids=token_ids(ids, table, len(table)))


def positional_encoding(x: Tensor, start: int = 0) -> Tensor:
    """√D x + sinusoids, for embeddings x (..., T, D) whose first position is `start`."""
    x = as_tensor(x)
    require_shapes(x.ndim >= 2, "positional_encoding", "x (..., T, D)", x=x)
    return apply(ops.PositionalEncoding, x, start=first_position(start))


def dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """While training, zero each entry with probability p, and scale the rest by 1 / (1 - p)."""
    x = as_tensor(x)
    require_rate("The dropout rate", p)
    return apply(ops.Dropout, x, keep=dispatch.dropout_mask(x.data, p)) if training and p else x


def residual_dropout(x: Tensor, branch: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """x + dropout(branch)"""
    x, branch = as_tensors(x, branch)
    require_rate("The dropout rate", p)
    rule = "a sublayer whose output has the shape of its input"
    require_shapes(x.shape == branch.shape, "A residual connection", rule, input=x, output=branch)
    if not (training and p):
        return x + branch
    return apply(ops.ResidualDropout, x, branch, keep=dispatch.dropout_mask(branch.data, p))


def linear_cross_entropy(
    x: Tensor, weight: Tensor, targets: Any, label_smoothing: float = 0.0
) -> Tensor:
    """cross_entropy(linear(x, weight), targets, reduction="sum"), in far less time and memory."""
    (x, weight), targets = as_tensors(x, weight), array_module(targets).asarray(targets)
    require_rate("label_smoothing", label_smoothing, may_be_one=True)
    fits = weight.ndim == 2 and targets.ndim == 1 and x.shape == (len(targets), weight.shape[1])
    rule = "x (N, D), weight (V, D) and targets (N,)"
    require_shapes(fits, "linear_cross_entropy", rule, x=x, weight=weight, targets=targets)
    ids, smoothing = token_ids(targets, weight, len(weight)), float(label_smoothing)
    return apply(ops.LinearCrossEntropy, x, weight, targets=ids, label_smoothing=smoothing)
