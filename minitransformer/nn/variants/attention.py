"""Other ways to weigh the keys. Each keeps the heads and projections of `MultiHeadAttention`.

A parameter that belongs to the heads has them on its first axis, so that heads can be removed.
"""

import math

import numpy as np

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, dispatch
from minitransformer.backend import Array
from minitransformer.nn import composed, initial, recording
from minitransformer.nn import functional as F
from minitransformer.nn.attention import MultiHeadAttention
from minitransformer.nn.functional.arguments import attention_mask


class DotAttention(MultiHeadAttention):
    """Scores are q · k, divided by √K only if `scaled`. `rotary` turns q and k first."""

    supports_cache = True

    def __init__(
        self, width: int, heads: int, head_width: int, scaled: bool = False, rotary: bool = False
    ) -> None:
        super().__init__(width, heads, head_width)
        self.scaled, self.rotary = scaled, rotary

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        q = self.split_heads(self.query(x))
        if self.rotary:
            q, k = rotated(q, k)
        if not self.scaled:
            q = q * math.sqrt(q.shape[-1])  # which F.attention then takes away again
        return self.output(self.merge_heads(F.attention(q, k, v, mask)))


class AdditiveAttention(MultiHeadAttention):
    """Scores are w · tanh(W x + U context + b). Derivation: docs/derivations/additive-attention.md.

    W and b are the query's projection, and U is the key's. The weights are a softmax of the
    scores, or with `sigmoid` each score's own σ(score + bias).
    """

    supports_cache = True

    def __init__(self, width: int, heads: int, head_width: int, sigmoid: bool = False) -> None:
        super().__init__(width, heads, head_width)
        self.score_weight = initial.normal(heads, head_width, over=math.sqrt(head_width))
        # σ(-2) is about 1/8, so the weights of a short sentence start with a sum of about 1.
        self.score_bias = initial.constant(heads, value=-2) if sigmoid else None

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        q = self.split_heads(self.query(x))
        scores = apply(ops.AdditiveScores, q, k, self.score_weight)  # (3) (B, H, T, S)
        mask = None if mask is None else attention_mask(mask, scores.shape, like=q)
        if self.score_bias is None:
            weights = composed.masked_softmax(scores, mask)
        else:
            weights = apply(ops.Sigmoid, scores + self.score_bias[:, None, None])  # (5)
            weights = weights if mask is None else weights * mask  # (5)
        return self.output(self.merge_heads(recording.recorded(weights) @ v))


class SignedAttention(MultiHeadAttention):
    """One softmax map less λ times another. Derivation: docs/derivations/signed-attention.md.

    Each map is scored by half of a head's columns. Each head learns its own λ, the `factor`.
    """

    supports_cache = True

    def __init__(self, width: int, heads: int, head_width: int, rotary: bool = False) -> None:
        super().__init__(width, heads, head_width)
        self.factor, self.rotary = initial.constant(heads, value=0.5), rotary

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        q, half = self.split_heads(self.query(x)), k.shape[-1] // 2
        if self.rotary:  # each half by itself, so that both maps have fast and slow pairs
            halves = [rotated(q[..., part], k[..., part]) for part in np.s_[:half, half:]]
            q, k = (F.concatenate(parts, axis=-1) for parts in zip(*halves, strict=True))
        # A query with half its columns zeroed reads half of each key. √2 turns √K into √(K / 2).
        first, second = (q * np.repeat(keep, half) for keep in math.sqrt(2) * np.eye(2))  # (1)
        return self.output(self.merge_heads(self._difference(first, second, k, v, mask)))

    def _difference(self, q1: Tensor, q2: Tensor, k: Tensor, v: Tensor, mask: Array) -> Tensor:
        factor = self.factor[:, None, None]  # (H, 1, 1)
        if recording.collected.get() is None:
            return F.attention(q1, k, v, mask) - factor * F.attention(q2, k, v, mask)  # (4)
        with F.record_attention() as maps:  # kept here, so that only their difference is recorded
            y1, y2 = F.attention(q1, k, v, mask), F.attention(q2, k, v, mask)
        weights = recording.recorded(maps[0] - factor * maps[1])  # (2)
        # The output goes through the recorded weights, unless a user's op is to compute it.
        return y1 - factor * y2 if dispatch.is_overridden(ops.Attention) else weights @ v  # (3)


def rotated(q: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Rotary positions for self-attention. With a cache, the T queries are the last of S keys."""
    return apply(ops.Rotary, q, start=k.shape[-2] - q.shape[-2]), apply(ops.Rotary, k)
