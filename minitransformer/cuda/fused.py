"""The ops again, on kernels. Each allocates its results, and launches.

A kernel trusts its sizes, so `takes` says which inputs are safe for it. Any others go to the plain
op, which broadcasts them or raises its usual error.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitransformer import ops
from minitransformer.backend import Array, array_module
from minitransformer.cuda.launcher import THREADS, WARP, launch
from minitransformer.ops.positions import sinusoids_for

NO_TARGET = -(2**63)  # an ignore_index that no row has
ROWS_IN_A_BLOCK = 128  # of layer_norm_backward_parameters


class Fused(ops.Op):
    takes: Callable[..., bool]  # is given the arguments of forward


class FusedLayerNorm(Fused, ops.LayerNorm):
    @staticmethod
    def takes(x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> bool:
        return floats(x, gain, bias) and x.ndim > 0 and gain.shape == bias.shape == x.shape[-1:]

    def forward(self, x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
        self.sizes = rows, _ = x.size // gain.size, gain.size
        self.gain, self.x_hat, self.inverse_std = contiguous(gain), empty(x), empty(x, rows)
        inputs, y = (contiguous(x), self.gain, contiguous(bias)), empty(x)
        outputs = (y, self.x_hat, self.inverse_std)
        launch("layer_norm_forward", rows * WARP, *inputs, *outputs, *self.sizes, float(eps))
        return y

    def backward(self, dy: Array) -> tuple[Array, Array, Array]:
        dy, x_hat, (rows, width) = contiguous(dy), self.x_hat, self.sizes
        dx, dgain, dbias = empty(dy), empty(self.gain), empty(self.gain)
        saved = (self.gain, x_hat, self.inverse_std)
        launch("layer_norm_backward", rows * WARP, dy, *saved, dx, dgain, dbias, rows, width)
        threads = math.ceil(width / WARP) * math.ceil(rows / ROWS_IN_A_BLOCK) * THREADS
        launch("layer_norm_backward_parameters", threads, dy, x_hat, dgain, dbias, rows, width)
        return dx, dgain, dbias


class FusedAttention(Fused, ops.Attention):
    @staticmethod
    def takes(q: Array, k: Array, v: Array, *, mask: Array | None = None) -> bool:
        if not (floats(q, k, v) and q.ndim >= 4 and k.ndim == q.ndim):
            return False
        if not k.shape == v.shape == (*q.shape[:-2], k.shape[-2], q.shape[-1]):
            return False
        if mask is None:
            return True
        pairs = zip(mask.shape[::-1], (k.shape[-2], *q.shape[-2::-1]), strict=False)
        fits = q.ndim == 4 and mask.ndim <= 4 and all(size in (1, full) for size, full in pairs)
        return on_gpu(mask, np.bool_) and fits

    def forward(self, q: Array, k: Array, v: Array, *, mask: Array | None = None) -> Array:
        *batch, H, T, K = q.shape
        B, S = math.prod(batch), k.shape[-2]
        self.sizes, self.scale = (B, H, T, S, K), 1 / math.sqrt(K)
        self.q, self.k, self.v = (contiguous(swap_heads(x)) for x in (q, k, v))
        self.weights, y = empty(q, (*batch, H, T, S)), empty(self.q)
        mask = array_module(q).ones(1, bool) if mask is None else contiguous(mask)
        shape = (1,) * (4 - mask.ndim) + mask.shape
        steps = [math.prod(shape[axis + 1 :]) if shape[axis] > 1 else 0 for axis in range(4)]
        arrays = (self.q, self.k, self.v, mask, self.weights, y)
        launch("attention_forward", B * H * T * WARP, *arrays, *self.sizes, self.scale, *steps)
        return swap_heads(y)

    def backward(self, dy: Array) -> tuple[Array, Array, Array]:
        q, k, v, weights, (B, H, T, S, _) = self.q, self.k, self.v, self.weights, self.sizes
        dy = contiguous(swap_heads(dy))
        dscores, dq, dk, dv = map(empty, (weights, q, k, v))
        arrays = (dy, k, v, weights, dscores, dq)
        launch("attention_backward_queries", B * H * T * WARP, *arrays, *self.sizes, self.scale)
        arrays = (dy, q, weights, dscores, dk, dv)
        launch("attention_backward_keys", B * H * S * WARP, *arrays, *self.sizes)
        return swap_heads(dq), swap_heads(dk), swap_heads(dv)


class FusedRotary(Fused, ops.Rotary):
    @staticmethod
    def takes(x: Array, *, start: int = 0) -> bool:
        return floats(x) and x.ndim >= 3 and x.shape[-1] % 2 == 0 and start >= 0

    def forward(self, x: Array, *, start: int = 0) -> Array:
        self.table = sinusoids_for(x, start)
        return self._turned(x, 1.0)

    def backward(self, dy: Array) -> Array:
        return self._turned(dy, -1.0)

    def _turned(self, x: Array, direction: float) -> Array:
        x, pairs = contiguous(swap_heads(x)), x.size // 2  # as attention.cu has it
        launch("rotary", pairs, x, self.table, y := empty(x), pairs, *x.shape[-3:], direction)
        return swap_heads(y)


class FusedResidualDropout(Fused, ops.ResidualDropout):
    @staticmethod
    def takes(x: Array, branch: Array, *, keep: Array) -> bool:
        return floats(x, branch, keep) and x.shape == branch.shape == keep.shape

    def forward(self, x: Array, branch: Array, *, keep: Array) -> Array:
        self.keep, y = keep, empty(x)
        launch("residual_dropout", x.size, *map(contiguous, (x, branch, keep)), y, x.size)
        return y


class FusedEmbedding(Fused, ops.Embedding):
    @staticmethod
    def takes(table: Array, *, ids: Array) -> bool:
        return floats(table) and table.ndim == 2 and on_gpu(ids, np.int64)

    def backward(self, dy: Array) -> Array:
        rows, width = self.ids.size, dy.shape[-1]
        dtable = array_module(dy).zeros((self.vocab_size, width), np.float32)
        arrays = (contiguous(dy), contiguous(self.ids), dtable)
        launch("embedding_backward", rows * WARP, *arrays, rows, width, self.vocab_size)
        return dtable


class FusedCrossEntropy(Fused, ops.CrossEntropy):
    @staticmethod
    def takes(logits: Array, *, targets: Array, **options: Any) -> bool:
        fits = floats(logits) and on_gpu(targets, np.int64)
        return fits and logits.ndim == 2 and targets.shape == logits.shape[:1]

    def forward(
        self,
        logits: Array,
        *,
        targets: Array,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
    ) -> Array:
        self.dlogits = empty(logits)
        ignored = NO_TARGET if ignore_index is None else int(ignore_index)
        return _summed_loss(contiguous(logits), targets, self.dlogits, ignored, label_smoothing)

    def backward(self, dy: Array) -> Array:
        return dy * self.dlogits


class FusedLinearCrossEntropy(Fused, ops.LinearCrossEntropy):
    """The logits turn into their own gradient, so only one (N, V) array is ever held."""

    @staticmethod
    def takes(x: Array, weight: Array, *, targets: Array, **options: Any) -> bool:
        fits = floats(x, weight) and on_gpu(targets, np.int64)
        return fits and x.ndim == weight.ndim == 2 and targets.shape == x.shape[:1]

    def forward(
        self, x: Array, weight: Array, *, targets: Array, label_smoothing: float = 0.0
    ) -> Array:
        logits = contiguous(x @ weight.T)
        self.x, self.weight, self.dlogits = x, weight, logits
        return _summed_loss(logits, targets, self.dlogits, NO_TARGET, label_smoothing)

    def backward(self, dy: Array) -> tuple[Array, Array | None]:
        dweight = self.dlogits.T @ (dy * self.x) if self.needs_input_grad[1] else None
        return dy * (self.dlogits @ self.weight), dweight


def _summed_loss(
    logits: Array, targets: Array, dlogits: Array, ignored: int, smoothing: float
) -> Array:
    (rows, vocab_size), losses = logits.shape, empty(targets)
    arrays = (logits, contiguous(targets), losses, dlogits)
    launch("cross_entropy", rows * THREADS, *arrays, vocab_size, ignored, float(smoothing))
    return losses.sum()


def fused_mask(like: Array, rate: float, key: int) -> Array:
    """masks.hashed_mask, in one launch."""
    keep, rate = empty(like), float(rate)
    launch("dropout_mask", keep.size, keep, keep.size, key, int(rate * 2**64), 1 / (1 - rate))
    return keep


def on_gpu(x: Array, dtype: type) -> bool:
    """Whether x is a GPU array of that type, with some entries, and few enough for a C int."""
    return array_module(x) is not np and x.dtype == dtype and 0 < x.size < 2**31


def floats(*arrays: Array) -> bool:
    return all(on_gpu(x, np.float32) for x in arrays)


def contiguous(x: Array) -> Array:
    """x with its entries in order in memory. It is copied only if they are not."""
    return x if x.flags.c_contiguous else array_module(x).ascontiguousarray(x)


def empty(like: Array, shape: Any = None) -> Array:
    """A float32 array for a kernel to fill, by default in the shape of `like`."""
    return array_module(like).empty(like.shape if shape is None else shape, np.float32)


def swap_heads(x: Array) -> Array:
    """(..., H, T, K) <-> (..., T, H, K), as a view."""
    return x.swapaxes(-2, -3)


FUSED: dict[type[ops.Op], type[Fused]] = {
    ops.LayerNorm: FusedLayerNorm,
    ops.Attention: FusedAttention,
    ops.Rotary: FusedRotary,
    ops.ResidualDropout: FusedResidualDropout,
    ops.Embedding: FusedEmbedding,
    ops.CrossEntropy: FusedCrossEntropy,
    ops.LinearCrossEntropy: FusedLinearCrossEntropy,
}
