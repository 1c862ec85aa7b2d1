"""Forward passes against their definitions, written with loops, and at their awkward points."""

import math

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.nn import functional as F
from minitransformer.ops import linear_cross_entropy, rows
from tests.ops.cases import FUSED, assert_close, case_name

pytestmark = pytest.mark.filterwarnings("error")


def softmax(row):
    return np.array([math.exp(x) / sum(map(math.exp, row)) for x in row])


def attention(q, k, v, bias=0, mask=True):
    batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    q, k, v = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (q, k, v))
    mask = np.broadcast_to(mask, (*q.shape[:-1], k.shape[-2]))
    y, bias = np.zeros((*q.shape[:-1], v.shape[-1])), np.broadcast_to(bias, mask.shape)
    for query in np.ndindex(q.shape[:-1]):
        keys, values = k[query[:-1]][mask[query]], v[query[:-1]][mask[query]]
        scores = [q[query] @ key / math.sqrt(len(key)) for key in keys]
        y[query] = softmax(scores + bias[query][mask[query]]) @ values
    return y


def with_sinusoids(x, frequencies=None, start=0):
    y, width = x * math.sqrt(x.shape[-1]), x.shape[-1]
    for t, c in np.ndindex(x.shape[-2:]):
        speed = 1 / 10000 ** (2 * (c // 2) / width) if frequencies is None else frequencies[c // 2]
        y[..., t, c] += (math.cos if c % 2 else math.sin)((start + t) * speed)
    return y


def loss(logits, targets, ignore_index=None, label_smoothing=0.0):
    return -sum(
        ((1 - label_smoothing) * (word == target) + label_smoothing / len(row)) * math.log(p)
        for row, target in zip(logits, targets, strict=True)
        for word, p in enumerate(softmax(row))
        if target != ignore_index
    )


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def additive_scores(q, k, w):
    queries, keys = np.moveaxis(q, -2, 0), np.moveaxis(k, -2, 0)
    pairs = [[(w * np.tanh(query + key)).sum(axis=-1) for key in keys] for query in queries]
    return np.moveaxis(pairs, (0, 1), (-2, -1))


def rotary(x, start=0, base=10000):
    """Each pair of columns is a complex number, and a turn is a product."""
    length, width = x.shape[-2:]
    angles = np.outer(start + np.arange(length), 1 / base ** (np.arange(0, width, 2) / width))
    return (x.view(complex) * np.exp(1j * angles)).view(float)


def gru(x, h0, weight, mask=True):
    y, (w_r, w_z, w_n) = np.zeros((*x.shape[:2], h0.shape[1])), np.split(weight, 3)
    for b, t in np.ndindex(x.shape[:2]):
        h, (x_r, x_z, x_n) = y[b, t - 1] if t else h0[b], np.split(x[b, t], 3)
        n = np.tanh(x_n + sigmoid(x_r + w_r @ h) * (w_n @ h))
        skipped = not np.broadcast_to(mask, x.shape[:2])[b, t]
        y[b, t] = h if skipped else n + sigmoid(x_z + w_z @ h) * (h - n)
    return y


def gated_convolution(x, weight, bias, padding=(0, 0)):
    window = weight.shape[1] // x.shape[-1]
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [padding, (0, 0)])
    y = np.zeros((*x.shape[:-2], x.shape[-2] - window + 1, len(bias) // 2))
    for *sentence, t in np.ndindex(y.shape[:-1]):
        a, g = np.split(weight @ x[tuple(sentence)][t : t + window].ravel() + bias, 2)
        y[(*sentence, t)] = a * sigmoid(g)
    return y


DEFINITIONS = {
    ops.Linear: lambda x, weight, bias=0: np.einsum("...i,oi->...o", x, weight) + bias,
    ops.ReLU: lambda x: (x + abs(x)) / 2,
    ops.Softmax: lambda x: np.apply_along_axis(softmax, -1, x),
    ops.Attention: attention,
    ops.LayerNorm: lambda x, gain, bias, eps=1e-5: np.apply_along_axis(
        lambda row: gain * (row - row.mean()) / math.sqrt(row.var() + eps) + bias, -1, x
    ),
    ops.Embedding: lambda table, ids: np.eye(len(table))[ids] @ table,
    ops.PositionalEncoding: with_sinusoids,
    ops.LearnedFrequencies: with_sinusoids,
    ops.LearnedPositions: lambda x, table, start=0: (
        x * x.shape[-1] ** 0.5 + [table[start + t] for t in range(x.shape[-2])]
    ),
    ops.Dropout: lambda x, keep: np.where(keep, 2 * x, 0),
    ops.ResidualDropout: lambda x, branch, keep: np.where(keep, x + 2 * branch, x),
    ops.CrossEntropy: loss,
    ops.LinearCrossEntropy: lambda x, weight, **options: loss(x @ weight.T, **options),
    ops.RMSNorm: lambda x, gain, eps=1e-6: np.apply_along_axis(
        lambda row: gain * row / math.sqrt(np.mean(row**2) + eps), -1, x
    ),
    ops.SwiGLU: lambda a, b: a * b / (1 + np.exp(-a)),
    ops.RepeatHeads: lambda x, times: np.stack(
        [head for head in np.moveaxis(x, -3, 0) for _ in range(times)], axis=-3
    ),
    ops.RotaryWithBase: rotary,
    ops.BiasedAttention: attention,
    ops.LoRA: lambda x, down, up, weight, bias=0, scale=1: (
        x @ (weight + scale * up @ down).T + bias
    ),
    ops.Sigmoid: sigmoid,
    ops.SiLU: lambda x: x / (1 + np.exp(-x)),
    ops.TanhGELU: lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    ops.LogSoftmax: lambda x: np.log(np.apply_along_axis(softmax, -1, x)),
    ops.AdditiveScores: additive_scores,
    ops.SplitHeads: lambda x, heads: np.stack(np.split(x, heads, axis=-1), axis=-3),
    ops.MergeHeads: lambda x: np.concatenate(list(np.moveaxis(x, -3, 0)), axis=-1),
    ops.Rotary: rotary,
    ops.GRU: gru,
    ops.GatedConvolution: gated_convolution,
}


@pytest.mark.parametrize("case", FUSED, ids=case_name)
def test_forward_matches_the_definition(case):
    wanted = DEFINITIONS[case.op](*case.arrays(), **case.options)
    assert_close(case.op().forward(*case.arrays(), **case.options), wanted)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_survives_rows_of_any_size(dtype):
    x = np.array([[1e4, 1e4, 0], [-1e4, -1e4, -np.inf]], dtype)
    assert_close(F.softmax(x), [[0.5, 0.5, 0]] * 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_query_with_every_key_masked_gives_zeros_and_finite_gradients(dtype):
    values = np.random.default_rng(0).normal(size=(3, 2, 4)).astype(dtype)
    q, k, v = (mt.Tensor(x, requires_grad=True) for x in values)
    y = F.attention(q, k, v, np.array([[False, False], [True, True]]))
    (y * y + y).sum().backward()
    assert not y.data[0].any() and not q.grad[0].any() and q.grad[1].all()
    assert all(np.isfinite(x.grad).all() for x in (q, k, v))


def test_causal_mask_shares_equal_scores_among_the_past():
    weights = F.attention(np.ones((3, 3)), np.ones((3, 3)), np.eye(3), np.tri(3, dtype=bool))
    assert weights.data[1].tolist() == [0.5, 0.5, 0]


def test_masked_key_has_no_effect_and_no_gradient_however_well_it_scores():
    k, v = (mt.Tensor([[1.0], [1e12]], requires_grad=True) for _ in range(2))
    y = F.attention(np.ones((1, 1)), k, v, np.array([True, False]))
    y.backward()
    assert (y.item(), k.grad[1, 0], v.grad[1, 0]) == (1, 0, 0)


def test_sinusoids_of_odd_width_end_on_a_sine():
    assert F.sinusoidal_positions(2, 3)[1].round(4).tolist() == [0.8415, 0.5403, 0.0022]


@pytest.mark.parametrize("start", [0, 1, 5, 6, 5000])
def test_sinusoids_extend_to_any_position(start):
    x = np.ones((2, 4))
    assert_close(F.positional_encoding(x, start), with_sinusoids(x, start=start))


@pytest.mark.parametrize("length, start", [(6, 0), (2, 4), (1, 5)])
def test_learned_table_names_its_limit(length, start):
    with pytest.raises(mt.InputError, match="has 5 positions.*needs .* to 5"):
        F.learned_positions(np.ones((length, 2)), np.ones((5, 2)), start)


@pytest.mark.parametrize("offset", [0, 10_000])
def test_layer_norm_in_float32_is_not_upset_by_a_large_mean(offset):
    x = mt.Tensor(np.array([2, 4, 6], np.float32) + offset)
    y = F.layer_norm(x, np.ones(3), np.zeros(3))
    assert y.dtype == np.float32
    np.testing.assert_allclose(y.data, [-1.2247, 0, 1.2247], rtol=0, atol=5e-5)


def test_layer_norm_of_a_constant_row_is_the_bias():
    x = mt.Tensor(np.full(4, 7.0), requires_grad=True)
    y = F.layer_norm(x, np.ones(4), np.arange(4.0))
    assert_close(y, np.arange(4.0))
    assert_close(mt.grad(y, [x], [1, -1, 0, 0])[0], np.array([1, -1, 0, 0]) / 1e-5**0.5)


@pytest.mark.parametrize("padding", [0, -100])
@pytest.mark.parametrize("padded_rows", [0, 3])
def test_smoothed_loss_is_the_same_with_and_without_padding(padded_rows, padding):
    values = np.log([[0.1, 0.2, 0.6, 0.1]] + [[0.7, 0.1, 0.1, 0.1]] * padded_rows)
    logits = mt.Tensor(values, requires_grad=True)
    y = F.cross_entropy(logits, [2] + [padding] * padded_rows, padding, label_smoothing=0.1)
    y.backward()
    assert round(y.item(), 4) == 0.6279
    assert_close(logits.grad, [[0.075, 0.175, -0.325, 0.075]] + [[0] * 4] * padded_rows)


def test_loss_of_nothing_but_padding_is_zero():
    logits = mt.Tensor(np.ones((2, 3)), requires_grad=True)
    y = F.cross_entropy(logits, [0, 0], ignore_index=0)
    y.backward()
    assert y.item() == 0 and not logits.grad.any()


def test_loss_is_exact_where_the_probability_rounds_to_zero():
    logits = mt.Tensor(np.array([[1000, 0]], np.float32), requires_grad=True)
    for y in (F.cross_entropy(logits, [1]), F.linear_cross_entropy(logits, np.eye(2), [1])):
        assert y.item() == 1000
        assert mt.grad(y, [logits])[0].tolist() == [[1, -1]]


def test_impossible_word_costs_nothing_without_smoothing():
    assert_close(F.cross_entropy(np.array([[0, 0, -np.inf]]), [0]), math.log(2))


@pytest.mark.parametrize("logits_in_a_chunk", [1, 6, 15])
def test_loss_does_not_depend_on_its_blocks(monkeypatch, logits_in_a_chunk):
    def results(case):
        op = case.op()
        return op.forward(*case.arrays(), **case.options), *op.backward(np.array(0.7))

    whole = results(FUSED[-1])
    monkeypatch.setattr(linear_cross_entropy, "LOGITS_IN_A_CHUNK", logits_in_a_chunk)
    for actual, wanted in zip(results(FUSED[-1]), whole, strict=True):
        assert_close(actual, wanted)


def test_slopes_at_kinks_and_ties():
    x = mt.Tensor([0.0, 3.0, 3.0], requires_grad=True)
    assert mt.grad(F.relu(x).sum(), [x])[0].tolist() == [0, 1, 1]
    assert mt.grad(x.max(), [x])[0].tolist() == [0, 0.5, 0.5]


def test_powers_of_zero_and_of_negative_numbers_have_finite_gradients():
    x, exponent = mt.Tensor([0.0, -2.0], requires_grad=True), mt.Tensor(2.0, requires_grad=True)
    slopes = [mt.grad((x**n).sum(), [x])[0].tolist() for n in (0, 1, 2)]
    assert slopes == [[0, 0], [1, 1], [0, -4]]
    assert mt.grad(0**exponent, [exponent])[0] == 0


@pytest.mark.parametrize("shape", [(1,), (3, 5), (2, 3, 64), (2, 65), (0, 4)])
def test_row_helpers_equal_plain_numpy(shape):
    a, b = np.random.default_rng(0).normal(size=(2, *shape[::-1]))
    a, b = a.T, b.T  # not contiguous
    assert_close(rows.row_sum(a), a.sum(-1, keepdims=True))
    assert_close(rows.row_mean(a), a.mean(-1, keepdims=True))
    assert_close(rows.row_max(a), a.max(-1, keepdims=True))
    assert_close(rows.row_dot(a, b), (a * b).sum(-1, keepdims=True))
    assert_close(rows.sum_of_rows(a), a.reshape(-1, shape[-1]).sum(0))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_embedding_takes_any_integer_type(dtype):
    table = mt.Tensor(np.zeros((201, 3)), requires_grad=True)
    F.embedding(table, np.array([200, 1, 200], dtype)).sum().backward()
    assert table.grad[[200, 1]].tolist() == [[2] * 3, [1] * 3] and table.grad.sum() == 9


@pytest.mark.parametrize("shape", [(0, 5), (7, 5), (7, 30), (3, 1)])
@pytest.mark.parametrize("in_place", [False, True])
def test_shifted_exp_is_the_same_a_few_rows_at_a_time(shape, in_place, monkeypatch):
    monkeypatch.setattr(rows, "IN_CACHE", 12)
    x = 1000 + np.random.default_rng(0).standard_normal(shape)
    top, given = x.max(axis=-1, keepdims=True), x.copy()
    largest, total = rows.shifted_exp(given, in_place)
    np.testing.assert_array_equal(largest, top)
    np.testing.assert_allclose(total, np.exp(x - top).sum(axis=-1, keepdims=True), rtol=1e-12)
    np.testing.assert_array_equal(given, np.exp(x - top) if in_place else x)
