"""The functions that T5 and Llama add to the paper's."""

from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor, as_tensors
from minitransformer.errors import InputError
from minitransformer.nn import composed, recording
from minitransformer.nn.functional.arguments import (
    attention_mask,
    broadcast_shape,
    first_position,
    norm_eps,
    require_shapes,
)


def rms_norm(x: Tensor, gain: Tensor, eps: float = 1e-6) -> Tensor:
    """Give each row of x (..., D) a root mean square of 1, then scale by `gain`."""
    x, gain = as_tensors(x, gain)
    fits = x.ndim > 0 and gain.shape == x.shape[-1:]
    require_shapes(fits, "rms_norm", "x (..., D) and gain (D,)", x=x, gain=gain)
    return apply(ops.RMSNorm, x, gain, eps=norm_eps(eps))


def rotary(x: Tensor, start: int = 0, base: float = 10000.0) -> Tensor:
    """Rotary positions for x (..., T, K). Pair i turns by base^(-2i / K) for each position."""
    x, start = as_tensor(x), first_position(start)
    require_shapes(x.ndim >= 2 and x.shape[-1] % 2 == 0, "rotary", "x (..., T, K), K even", x=x)
    if not base > 0:
        raise InputError(f"base must be a number above 0, not {base}.")
    if base == 10000:
        return apply(ops.Rotary, x, start=start)
    return apply(ops.RotaryWithBase, x, start=start, base=float(base))


def biased_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, mask: Any = None) -> Tensor:
    """softmax(q kᵀ / √K + bias) v. `bias` and `mask` broadcast to the scores (..., T, S)."""
    q, k, v, bias = as_tensors(q, k, v, bias)
    fits = q.ndim == k.ndim >= 2 and k.shape == v.shape == (*q.shape[:-2], k.shape[-2], q.shape[-1])
    scores = (*q.shape[:-1], *k.shape[-2:-1])
    fits = fits and broadcast_shape(bias.shape, scores) == scores
    rule = "q (..., T, K), k and v (..., S, K), and a bias that broadcasts to (..., T, S)"
    require_shapes(fits, "biased_attention", rule, q=q, k=k, v=v, bias=bias)
    mask = None if mask is None else attention_mask(mask, scores, like=q)
    if recording.collected.get() is not None:
        return recording.attention(*composed.widened(q, k, v, bias), mask)[..., : v.shape[-1]]
    return apply(ops.BiasedAttention, q, k, v, bias, mask=mask)
