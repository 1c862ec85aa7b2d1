"""Every op on the GPU against NumPy, forward and backward, and the same for each composed form."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.backend import device_of, to_device
from minitransformer.nn import functional as F
from minitransformer.nn.composed import COMPOSED
from tests.gpu.helpers import assert_close

MASK = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 0, 0]], bool)
TARGETS = np.array([1, 3, 0])
CASES = {  # the shapes of the inputs, and the options
    **{op: ([(3, 4), (4,)], {}) for op in (ops.Add, ops.Subtract, ops.Multiply, ops.Divide)},
    **{op: ([(3, 4)], {}) for op in (ops.Exp, ops.Log, ops.Sin, ops.Tanh, ops.Softmax, ops.ReLU)},
    ops.Power: ([(3, 4), (3, 1)], {}),
    ops.MatMul: ([(2, 3, 4), (4, 5)], {}),
    ops.Sum: ([(2, 3, 4)], {"axis": (0, 2)}),
    ops.Max: ([(2, 3, 4)], {"axis": 1}),
    ops.Reshape: ([(3, 4)], {"shape": (2, 6)}),
    ops.SplitHeads: ([(5, 3, 8)], {"heads": 2}),
    ops.MergeHeads: ([(5, 2, 3, 4)], {}),
    ops.Transpose: ([(2, 3, 4)], {"axes": (0, -1, 1)}),
    ops.Index: ([(3, 4)], {"key": (np.array([2, 0, 2]), slice(1, None))}),
    ops.Concatenate: ([(3, 4), (3, 2)], {"axis": -1}),
    ops.MaskedFill: ([(3, 4)], {"mask": MASK, "value": 2.0}),
    ops.Linear: ([(2, 3, 4), (5, 4), (5,)], {}),
    ops.LayerNorm: ([(2, 3, 4), (4,), (4,)], {"eps": 1e-5}),
    ops.Attention: ([(2, 2, 3, 5), (2, 2, 4, 5), (2, 2, 4, 5)], {"mask": MASK}),
    ops.RMSNorm: ([(2, 3, 4), (4,)], {}),
    ops.SwiGLU: ([(3, 4), (3, 4)], {}),
    ops.RepeatHeads: ([(2, 2, 3, 4)], {"times": 3}),
    ops.RotaryWithBase: ([(2, 3, 4)], {"start": 2, "base": 50.0}),
    ops.BiasedAttention: ([(2, 2, 3, 5), (2, 2, 4, 5), (2, 2, 4, 5), (2, 3, 4)], {"mask": MASK}),
    ops.LoRA: ([(5, 4), (2, 4), (3, 2)], {"weight": 2.0 * MASK, "scale": 0.5}),
    ops.Embedding: ([(5, 4)], {"ids": np.array([[1, 1], [4, 1]])}),
    ops.PositionalEncoding: ([(2, 3, 5)], {"start": 2}),
    ops.LearnedPositions: ([(2, 3, 5), (6, 5)], {"start": 2}),
    ops.LearnedFrequencies: ([(2, 3, 5), (3,)], {"start": 2}),
    ops.Dropout: ([(3, 4)], {"keep": 2.0 * MASK}),
    ops.ResidualDropout: ([(3, 4), (3, 4)], {"keep": 2.0 * MASK}),
    ops.CrossEntropy: ([(3, 4)], {"targets": TARGETS, "ignore_index": 3, "label_smoothing": 0.1}),
    ops.LinearCrossEntropy: ([(3, 5), (4, 5)], {"targets": TARGETS, "label_smoothing": 0.1}),
    **{op: ([(3, 4)], {}) for op in (ops.Sigmoid, ops.SiLU, ops.GELU, ops.TanhGELU)},
    ops.LogSoftmax: ([(3, 4)], {}),
    ops.AdditiveScores: ([(2, 2, 3, 5), (2, 2, 4, 5), (2, 5)], {}),
    ops.Rotary: ([(2, 3, 4)], {"start": 2}),
    ops.GRU: ([(3, 4, 6), (3, 2), (6, 2)], {"mask": MASK}),
    ops.GatedConvolution: ([(2, 5, 3), (4, 9), (4,)], {"padding": (2, 0)}),
}


def results(op, function, device, dtype):
    def moved(x):
        if not isinstance(x, np.ndarray):
            return x
        return to_device(x.astype(dtype) if x.dtype.kind == "f" else x, device)

    random, (shapes, options) = np.random.default_rng(0), CASES[op]
    lowest = 0.5 if op in (ops.Log, ops.Power, ops.Divide) else -2
    inputs = [mt.Tensor(moved(random.uniform(lowest, 2, shape)), True) for shape in shapes]
    y = function(*inputs, **{name: moved(value) for name, value in options.items()})
    return [y.data, *mt.grad(y, inputs, dy=random.standard_normal(y.shape))]


def test_every_op_has_a_case():
    assert {op.__name__ for op in CASES} == set(ops.__all__) - {"Op"}


@pytest.mark.parametrize("op", CASES, ids=lambda op: op.__name__)
def test_op_and_composed_form_match_numpy(each_path, op):
    def applied(*inputs, **options):
        return mt.apply(op, *inputs, **options)

    wanted = results(op, applied, "cpu", np.float64)
    for function in [applied, *([COMPOSED[op].function] if op in COMPOSED else [])]:
        for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 2e-5)):
            for found, right in zip(results(op, function, "cuda", dtype), wanted, strict=True):
                assert device_of(found) == "cuda" and found.dtype == dtype
                assert_close(found, right, tolerance)


def test_tensors_mix_with_host_values(each_path):
    def expression(device):
        x = mt.Tensor(to_device(np.arange(1, 7, dtype=np.float32).reshape(2, 3), device), True)
        y = (np.ones(3) - x / np.sqrt(8)) ** 2 + x.data * x + x[[1, 1]].mean(axis=0)
        loss = (y @ np.ones(3)).max() + x[x.data > 2].sum() + x[0, 1] + F.cross_entropy(y, [0, 2])
        loss.backward(retain_graph=True)
        loss.backward()
        assert loss.dtype == np.float32 and "Tensor(" in repr(loss)
        return np.asarray(loss), x.grad

    for found, wanted in zip(expression("cuda"), expression("cpu"), strict=True):
        assert_close(found, wanted)


def test_what_a_gpu_would_let_pass_is_refused(cupy):
    table = mt.Tensor(cupy.ones((5, 2), np.float32))
    with pytest.raises(mt.InputError, match="Token id 5 is outside"):
        F.embedding(table, cupy.asarray([1, 5]))
    with pytest.raises(mt.InputError, match="Token id -100 is outside"):
        F.cross_entropy(table, [0, 1, -100, 0, 0])
    with pytest.raises(mt.InputError, match="on the cpu and another on cuda"):
        table + mt.Tensor(np.ones(2))


def test_comparisons_and_choices_stay_on_the_gpu(stand_in):
    x = mt.Tensor(to_device(np.array([[-2.0, 0.0, 3.0]]), "cuda"), requires_grad=True)
    y = F.where(x > 0, x.abs().masked_fill(np.array([0, 1, 0]), 7), F.stack([-x[0]]))
    assert device_of(y.data) == device_of(x != 0) == device_of(x.argmax(axis=1)) == "cuda"
    assert y.numpy().tolist() == [[2, 0, 3]] and x in [y, x]
    assert_close(mt.grad(y.sum(), [x])[0], np.array([[-1.0, -1.0, 1.0]]), 1e-12)
