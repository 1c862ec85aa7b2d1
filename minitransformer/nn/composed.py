"""Each fused op again, composed of smaller ops, so that the engine derives its backward pass.

A composed form takes the same arguments as its op and gives the same numbers, more slowly. `apply`
runs it instead of the op when one of its parts is overridden: that is how a student's softmax gets
inside attention and the loss.
"""

import math

import numpy as np

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor
from minitransformer.autograd.dispatch import COMPOSED, Composed
from minitransformer.backend import Array, array_module
from minitransformer.nn.module import Frozen
from minitransformer.ops.activations import A, B
from minitransformer.ops.cross_entropy import counted_rows
from minitransformer.ops.heads import merged, split
from minitransformer.ops.learned_positions import table_rows
from minitransformer.ops.positions import sinusoids_for
from minitransformer.ops.rotary import turns_for
from minitransformer.ops.rows import row_max


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    y = (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], len(weight))
    return y if bias is None else y + bias


def relu(x: Tensor) -> Tensor:
    return x * (x.data > 0)


def softmax(x: Tensor) -> Tensor:
    e = (x - row_max(x.data)).exp()  # a shift changes nothing, so it needs no gradient
    return e / e.sum(axis=-1, keepdims=True)


def log_softmax(x: Tensor) -> Tensor:
    # log(softmax) is -inf where a probability rounds to 0. The largest probability never does, and
    # it gives all the others: log p[j] = x[j] - x[top] + log p[top].
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    at_top = (array_module(x.data).arange(len(rows)), rows.data.argmax(axis=-1))
    log_top = apply(ops.Softmax, rows)[at_top].log()  # (N,)
    return (rows - rows[at_top][:, None] + log_top[:, None]).reshape(x.shape)


def attention(q: Tensor, k: Tensor, v: Tensor, *, mask: Array | None = None) -> Tensor:
    return attention_weights(q, k, mask) @ v


def attention_weights(q: Tensor, k: Tensor, mask: Array | None) -> Tensor:
    return masked_softmax(q @ k.mT / math.sqrt(q.shape[-1]), mask)


def masked_softmax(scores: Tensor, mask: Array | None) -> Tensor:
    if mask is None:
        return apply(ops.Softmax, scores)
    # A finite value, because a plain softmax turns a row of -inf into NaN. It spreads such an
    # empty row evenly instead, and the second line zeroes it.
    weights = apply(ops.Softmax, scores.masked_fill(mask == 0, -1e30))
    return weights * mask.any(axis=-1, keepdims=True)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, *, eps: float = 1e-5) -> Tensor:
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return gain * centred / (variance + eps) ** 0.5 + bias


def embedding(table: Tensor, *, ids: Array) -> Tensor:
    return table[ids]


def positional_encoding(x: Tensor, *, start: int = 0) -> Tensor:
    return x * math.sqrt(x.shape[-1]) + sinusoids_for(x.data, start)


def learned_positions(x: Tensor, table: Tensor, *, start: int = 0) -> Tensor:
    return x * math.sqrt(x.shape[-1]) + table[table_rows(len(table), start, x.shape[-2])]


def learned_frequencies(x: Tensor, frequencies: Tensor, *, start: int = 0) -> Tensor:
    xp, (length, width) = array_module(x.data), x.shape[-2:]
    columns, positions = xp.arange(width), xp.arange(start, start + length)[:, None]
    # A cosine is a sine that starts a quarter of a turn ahead.
    angles = frequencies[columns // 2] * positions + columns % 2 * (math.pi / 2)  # (T, D)
    return x * math.sqrt(width) + apply(ops.Sin, angles)


def dropout(x: Tensor, *, keep: Array) -> Tensor:
    return x * keep


def residual_dropout(x: Tensor, branch: Tensor, *, keep: Array) -> Tensor:
    return x + apply(ops.Dropout, branch, keep=keep)


def cross_entropy(
    logits: Tensor, *, targets: Array, ignore_index: int | None = None, label_smoothing: float = 0.0
) -> Tensor:
    return row_losses(logits, targets, ignore_index, label_smoothing).sum()


def row_losses(logits: Tensor, targets: Array, ignored: int | None, smoothing: float) -> Tensor:
    counted, at_target = counted_rows(targets, ignored)
    log_p = apply(ops.LogSoftmax, logits)
    losses = -(1 - smoothing) * log_p[at_target]
    if smoothing:
        losses = losses - smoothing * log_p.mean(axis=-1)
    return losses.masked_fill(~counted, 0.0)


def linear_cross_entropy(
    x: Tensor, weight: Tensor, *, targets: Array, label_smoothing: float = 0.0
) -> Tensor:
    logits = apply(ops.Linear, x, weight, None)
    options = {"targets": targets, "ignore_index": None, "label_smoothing": label_smoothing}
    return apply(ops.CrossEntropy, logits, **options)


def sigmoid(x: Tensor) -> Tensor:
    return (x * 0.5).tanh() * 0.5 + 0.5


def silu(x: Tensor) -> Tensor:
    return x * apply(ops.Sigmoid, x)


def tanh_gelu(x: Tensor) -> Tensor:
    return x * apply(ops.Sigmoid, A * (x + B * x * x * x))


def additive_scores(q: Tensor, k: Tensor, w: Tensor) -> Tensor:
    g = (q[..., :, None, :] + k[..., None, :, :]).tanh()
    return (g * w[..., None, None, :]).sum(axis=-1)


def rotary(x: Tensor, *, start: int = 0, base: float = 10000.0) -> Tensor:
    columns = array_module(x.data).arange(x.shape[-1])
    partners, signs = columns ^ 1, columns % 2 * 2 - 1  # 1, 0, 3, 2, ... and -1, 1, -1, 1, ...
    turn = turns_for(x.data, start, base)[:, columns // 2]
    return x * turn.real + x[..., partners] * (signs * turn.imag)


def gru(x: Tensor, h0: Tensor, weight: Tensor, *, mask: Array | None = None) -> Tensor:
    D, h, states = h0.shape[-1], h0, []
    for t in range(x.shape[1]):
        x_t, u = x[:, t], apply(ops.Linear, h, weight, None)
        gates = apply(ops.Sigmoid, x_t[:, : 2 * D] + u[:, : 2 * D])
        r, z = gates[:, :D], gates[:, D:]
        if mask is not None:
            z = z.masked_fill(mask[:, t, None] == 0, 1.0)
        h = (1 - z) * (x_t[:, 2 * D :] + r * u[:, 2 * D :]).tanh() + z * h
        states.append(h[:, None])
    return apply(ops.Concatenate, *states, axis=1)


def gated_convolution(
    x: Tensor, weight: Tensor, bias: Tensor, *, padding: tuple[int, int] = (0, 0)
) -> Tensor:
    xp, (*batch, _, D), out = array_module(x.data), x.shape, len(weight) // 2
    before, after = (as_tensor(xp.zeros((*batch, rows, D)), like=x) for rows in padding)
    padded, window = apply(ops.Concatenate, before, x, after, axis=-2), weight.shape[1] // D
    shifted = [padded[..., i : i + padded.shape[-2] - window + 1, :] for i in range(window)]
    u = apply(ops.Linear, apply(ops.Concatenate, *shifted, axis=-1), weight, bias)
    return u[..., :out] * apply(ops.Sigmoid, u[..., out:])


def rms_norm(x: Tensor, gain: Tensor, *, eps: float = 1e-6) -> Tensor:
    return gain * x / ((x * x).mean(axis=-1, keepdims=True) + eps) ** 0.5


def swiglu(a: Tensor, b: Tensor) -> Tensor:
    return apply(ops.SiLU, a) * b


def repeat_heads(x: Tensor, *, times: int) -> Tensor:
    return x[..., array_module(x.data).arange(x.shape[-3] * times) // times, :, :]


def biased_attention(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor, *, mask: Array | None = None
) -> Tensor:
    return apply(ops.Attention, *widened(q, k, v, bias), mask=mask)[..., : v.shape[-1]]


def widened(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """S more columns, with which plain attention adds the bias: a one-hot key picks its entry."""
    xp, (S, K) = array_module(q.data), k.shape[-2:]
    zeros = as_tensor(xp.zeros((*k.shape[:-1], S)), like=k)  # (..., S, S)
    bias = bias.masked_fill(bias.data == -math.inf, -1e30)  # or 0 times it would be NaN
    q = apply(ops.Concatenate, q / math.sqrt(K), bias + xp.zeros((*q.shape[:-1], S)), axis=-1)
    k = apply(ops.Concatenate, k, zeros + np.eye(S), axis=-1)
    return q * math.sqrt(K + S), k, apply(ops.Concatenate, v, zeros, axis=-1)


def lora(
    x: Tensor,
    down: Tensor,
    up: Tensor,
    *,
    weight: Array,
    bias: Array | None = None,
    scale: float = 1.0,
) -> Tensor:
    change = apply(ops.Linear, apply(ops.Linear, x, down, None) * scale, up, None)
    return apply(ops.Linear, x, Frozen(weight), None if bias is None else Frozen(bias)) + change


_MEAN = (ops.Sum, ops.Divide)
_ARITHMETIC = (ops.Subtract, ops.Multiply, *_MEAN)
_GATED = (ops.Index, ops.Concatenate, ops.Linear, ops.Sigmoid, ops.Multiply)
COMPOSED |= {
    ops.Linear: Composed(linear, (ops.Reshape, ops.Transpose, ops.MatMul, ops.Add)),
    ops.ReLU: Composed(relu, (ops.Multiply,)),
    ops.Softmax: Composed(softmax, (ops.Subtract, ops.Exp, *_MEAN)),
    ops.Attention: Composed(
        attention,
        (ops.Transpose, ops.MatMul, ops.Divide, ops.MaskedFill, ops.Softmax, ops.Multiply),
    ),
    ops.SplitHeads: Composed(split, (ops.Reshape, ops.Transpose)),  # these two take tensors too
    ops.MergeHeads: Composed(merged, (ops.Reshape, ops.Transpose)),
    ops.LayerNorm: Composed(layer_norm, (*_ARITHMETIC, ops.Add, ops.Power)),
    ops.Embedding: Composed(embedding, (ops.Index,)),
    ops.PositionalEncoding: Composed(positional_encoding, (ops.Multiply, ops.Add)),
    ops.LearnedPositions: Composed(learned_positions, (ops.Multiply, ops.Index, ops.Add)),
    ops.LearnedFrequencies: Composed(
        learned_frequencies, (ops.Multiply, ops.Index, ops.Add, ops.Sin)
    ),
    ops.Dropout: Composed(dropout, (ops.Multiply,)),
    ops.ResidualDropout: Composed(residual_dropout, (ops.Dropout, ops.Add)),
    ops.LogSoftmax: Composed(
        log_softmax, (ops.Reshape, ops.Softmax, ops.Index, ops.Log, ops.Subtract, ops.Add)
    ),
    ops.CrossEntropy: Composed(
        cross_entropy, (ops.LogSoftmax, ops.Index, ops.MaskedFill, *_ARITHMETIC)
    ),
    ops.LinearCrossEntropy: Composed(linear_cross_entropy, (ops.Linear, ops.CrossEntropy)),
    ops.Sigmoid: Composed(sigmoid, (ops.Multiply, ops.Tanh, ops.Add)),
    ops.SiLU: Composed(silu, (ops.Sigmoid, ops.Multiply)),
    ops.TanhGELU: Composed(tanh_gelu, (ops.Sigmoid, ops.Multiply, ops.Add)),
    ops.AdditiveScores: Composed(
        additive_scores, (ops.Index, ops.Add, ops.Tanh, ops.Multiply, ops.Sum)
    ),
    ops.Rotary: Composed(rotary, (ops.Index, ops.Multiply, ops.Add)),
    ops.RotaryWithBase: Composed(rotary, (ops.Index, ops.Multiply, ops.Add)),
    ops.GRU: Composed(gru, (*_GATED, ops.Add, ops.Subtract, ops.Tanh, ops.MaskedFill)),
    ops.GatedConvolution: Composed(gated_convolution, _GATED),
    ops.RMSNorm: Composed(rms_norm, (ops.Multiply, *_MEAN, ops.Add, ops.Power)),
    ops.SwiGLU: Composed(swiglu, (ops.SiLU, ops.Multiply)),
    ops.RepeatHeads: Composed(repeat_heads, (ops.Index,)),
    ops.BiasedAttention: Composed(
        biased_attention,
        (
            ops.Attention,
            ops.Concatenate,
            ops.Index,
            ops.Add,
            ops.Multiply,
            ops.Divide,
            ops.MaskedFill,
        ),
    ),
    ops.LoRA: Composed(lora, (ops.Linear, ops.Multiply, ops.Add)),
}
