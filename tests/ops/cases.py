"""Sample inputs for every op, and finite differences that owe nothing to the library."""

from typing import NamedTuple

import numpy as np

import minitransformer as mt
from minitransformer import ops


class Case(NamedTuple):
    op: type
    shapes: tuple
    options: dict
    positive: bool = False

    def arrays(self, dtype=np.float64):
        rng = np.random.default_rng(0)
        draw = (lambda size: rng.uniform(0.5, 2, size)) if self.positive else rng.standard_normal
        return [np.asarray(draw(shape), dtype) for shape in self.shapes]

    def tensors(self, dtype=np.float64):
        return [mt.Tensor(array, requires_grad=True) for array in self.arrays(dtype)]

    def keywords(self, dtype=np.float64):
        floats = ("keep", "weight", "bias")
        return {k: v.astype(dtype) if k in floats else v for k, v in self.options.items()}


def case(op, *shapes, positive=False, **options):
    return Case(op, shapes, options, positive)


def case_name(value):
    return value.op.__name__


KEEP = np.array([[0, 2, 2], [2, 0, 2]], float)
MASK = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]], bool)  # with a row that is all masked
PADDING = np.array([[1, 1, 1, 0], [1, 1, 0, 0]], bool)[:, None, None]
TARGETS = np.array([4, 0, 4, 2])
PADDED = np.array([4, -100, 0, -100])

FUSED = [
    case(ops.Linear, (2, 3, 4), (5, 4), (5,)),
    case(ops.Linear, (4,), (5, 4)),
    case(ops.ReLU, (3, 4)),
    case(ops.Softmax, (2, 3, 4)),
    case(ops.Softmax, (2, 70)),  # long rows take another path through ops/rows.py
    case(ops.Softmax, (1,)),
    case(ops.Attention, (3, 5), (4, 5), (4, 2)),
    case(ops.Attention, (2, 3, 5), (2, 4, 5), (2, 4, 5), mask=MASK),
    case(ops.Attention, (2, 2, 3, 2), (2, 1, 4, 2), (4, 2), mask=PADDING),
    case(ops.Attention, (3, 2), (70, 2), (2, 70, 1)),
    case(ops.LayerNorm, (2, 3, 4), (4,), (4,), eps=0.1),
    case(ops.LayerNorm, (70,), (70,), (70,)),
    case(ops.Embedding, (5, 3), ids=np.array([[4, 0, 4], [1, 4, 0]])),
    case(ops.PositionalEncoding, (2, 3, 5), start=2),
    case(ops.LearnedPositions, (2, 3, 4), (7, 4), start=2),
    case(ops.LearnedPositions, (3, 4), (3, 4)),
    case(ops.LearnedFrequencies, (2, 3, 5), (3,), start=2),
    case(ops.LearnedFrequencies, (3, 4), (2,)),
    case(ops.LearnedFrequencies, (2, 2, 3, 1), (1,)),
    case(ops.Dropout, (2, 3), keep=KEEP),
    case(ops.ResidualDropout, (2, 3), (2, 3), keep=KEEP),
    case(ops.Sigmoid, (2, 3)),
    case(ops.SiLU, (2, 3)),
    case(ops.TanhGELU, (2, 3)),
    case(ops.LogSoftmax, (2, 3, 4)),
    case(ops.LogSoftmax, (70,)),
    case(ops.AdditiveScores, (3, 5), (4, 5), (5,)),
    case(ops.AdditiveScores, (2, 3, 1, 2), (1, 3, 4, 2), (3, 2)),
    case(ops.SplitHeads, (5, 3, 8), heads=2),
    case(ops.MergeHeads, (5, 2, 3, 4)),
    case(ops.Rotary, (2, 3, 6), start=2),
    case(ops.GRU, (2, 1, 9), (2, 3), (9, 3)),
    case(ops.GRU, (3, 4, 6), (3, 2), (6, 2), mask=MASK),
    case(ops.GatedConvolution, (2, 5, 3), (4, 9), (4,), padding=(2, 1)),
    case(ops.GatedConvolution, (2, 2, 2, 3), (2, 6), (2,)),
    case(ops.GatedConvolution, (1, 2), (4, 6), (4,), padding=(1, 1)),
    case(ops.RMSNorm, (2, 3, 4), (4,), eps=0.1),
    case(ops.RMSNorm, (70,), (70,)),
    case(ops.RotaryWithBase, (2, 3, 6), start=2, base=50.0),
    case(ops.SwiGLU, (2, 3), (2, 3)),
    case(ops.RepeatHeads, (2, 2, 3, 4), times=3),
    case(ops.BiasedAttention, (2, 3, 5), (2, 4, 5), (2, 4, 5), (3, 4), mask=MASK),
    case(ops.BiasedAttention, (2, 2, 3, 2), (2, 2, 4, 2), (2, 2, 4, 2), (2, 1, 4), mask=PADDING),
    case(ops.LoRA, (2, 3, 3), (1, 3), (2, 1), weight=KEEP, bias=KEEP[:, 0], scale=0.7),
    case(ops.LoRA, (3,), (2, 3), (2, 2), weight=KEEP),
    case(ops.CrossEntropy, (4, 5), targets=TARGETS),
    case(ops.CrossEntropy, (4, 5), targets=PADDED, ignore_index=-100, label_smoothing=0.2),
    case(ops.CrossEntropy, (4, 5), targets=TARGETS, ignore_index=0, label_smoothing=1.0),
    case(ops.LinearCrossEntropy, (4, 3), (5, 3), targets=TARGETS),
    case(ops.LinearCrossEntropy, (4, 3), (5, 3), targets=TARGETS, label_smoothing=0.2),
]
PRIMITIVE = [
    *(case(op, (2, 3, 1), (4,)) for op in (ops.Add, ops.Subtract, ops.Multiply)),
    *(case(op, (3, 1), (2, 1, 4), positive=True) for op in (ops.Divide, ops.Power)),
    *(case(op, (2, 3)) for op in (ops.Exp, ops.Sin, ops.Tanh, ops.GELU)),
    case(ops.Log, (2, 3), positive=True),
    case(ops.MatMul, (2, 1, 3, 4), (3, 4, 2)),
    *(case(op, (2, 3, 4), axis=(0, -1)) for op in (ops.Sum, ops.Max)),
    *(case(op, (2, 3), axis=1, keepdims=True) for op in (ops.Sum, ops.Max)),
    case(ops.Reshape, (2, 3), shape=(3, -1)),
    case(ops.Transpose, (2, 3, 4), axes=(1, -1, 0)),
    case(ops.Index, (3, 4), key=(slice(None, None, -1), 2)),
    case(ops.Index, (3, 4), key=np.array([2, 2, 0])),
    case(ops.Concatenate, (2, 1), (2, 3), (2, 2), axis=-1),
    case(ops.MaskedFill, (4,), mask=MASK, value=3.0),
]
CASES = FUSED + PRIMITIVE


def upstream(y):
    """A random dy. One of all ones would pass a softmax whose backward returns zeros."""
    return np.asarray(np.random.default_rng(1).standard_normal(y.shape), y.dtype)


def numeric_gradients(function, arrays, dy, step=1e-6):
    """Central differences of sum(function(*arrays) * dy), for each entry of each array."""
    arrays = [np.array(array, float) for array in arrays]
    gradients = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, gradients, strict=True):
        for index in np.ndindex(array.shape):
            middle = array[index]
            for sign in (1, -1):
                array[index] = middle + sign * step
                gradient[index] += sign * np.sum(function(*arrays) * dy) / (2 * step)
            array[index] = middle
    return gradients


def assert_close(actual, wanted, tolerance=1e-10):
    """Like assert_allclose, but a wrong shape or a NaN never passes."""
    actual, wanted = np.asarray(actual), np.asarray(wanted)
    assert actual.shape == wanted.shape
    np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, equal_nan=False)


def assert_differentiates(function, reference, arrays):
    """`function` on tensors has the value of `reference` on arrays, and its numeric gradients."""
    tensors = [mt.Tensor(array, requires_grad=True) for array in arrays]
    y = function(*tensors)
    assert_close(y, reference(*arrays))
    numeric = numeric_gradients(reference, arrays, upstream(y))
    for gradient, wanted in zip(mt.grad(y, tensors, upstream(y)), numeric, strict=True):
        assert_close(np.zeros_like(wanted) if gradient is None else gradient, wanted, 1e-6)
