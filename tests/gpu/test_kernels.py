"""Each kernel's unchanged source, through the real launcher, against the NumPy op in float64."""

from importlib.resources import files

import numpy as np
import pytest

from minitransformer import cuda, ops
from minitransformer.backend import seeded, to_host
from minitransformer.cuda import launcher
from minitransformer.cuda.fused import FUSED, fused_mask
from minitransformer.cuda.launcher import launch
from minitransformer.cuda.masks import hashed_mask
from tests.gpu.helpers import assert_close

WIDTHS = [1, 33, 128, 1000]


def normal(*shape):
    """Numbers that float32 holds exactly, and that differ from shape to shape."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(float)


def upload(xp, x):
    if not isinstance(x, np.ndarray):
        return x
    return xp.asarray(x, np.float32 if x.dtype.kind == "f" else None)


def compare(xp, op, *inputs, tolerance=2e-5, **options):
    """Returns the kernel's output and gradients, on the host."""
    arrays, keywords = [upload(xp, x) for x in inputs], {k: upload(xp, options[k]) for k in options}
    assert cuda.fused_for(op, arrays, keywords) is FUSED[op]
    plain, fused = op(), FUSED[op]()
    wanted, y = plain.forward(*inputs, **options), fused.forward(*arrays, **keywords)
    assert y.dtype == np.float32
    assert_close(y, wanted, tolerance)
    dy = np.asarray(np.random.default_rng(1).standard_normal(y.shape))
    for _ in range(2):  # a backward pass may run twice
        found, gradients = fused.backward(upload(xp, dy)), plain.backward(dy)
        if not isinstance(found, tuple):
            found, gradients = [found], [gradients]
        for ours, theirs in zip(found, gradients, strict=True):
            assert_close(ours, theirs, tolerance)
    for array, original in zip(arrays, inputs, strict=True):
        np.testing.assert_array_equal(to_host(array), original.astype(np.float32))
    return to_host(y), *map(to_host, found)


@pytest.mark.parametrize("width", WIDTHS)
def test_layer_norm(kernels, width):
    compare(kernels, ops.LayerNorm, normal(3, 7, width), normal(width), 1 - normal(width), eps=1e-5)


def test_layer_norm_with_rows_for_several_blocks(kernels):
    compare(kernels, ops.LayerNorm, normal(300, 33), normal(33), 1 - normal(33))


@pytest.mark.parametrize("shape", [(2, 3, 5, 2), (2, 1, 7, 34), (3, 1, 128), (2, 2, 3, 4, 6)])
def test_rotary(kernels, shape):
    compare(kernels, ops.Rotary, normal(*shape), start=3)


def test_layer_norm_far_from_zero(kernels):
    y, *_ = compare(kernels, ops.LayerNorm, np.array([2.0, 4, 6]) + 10_000, np.ones(3), np.zeros(3))
    np.testing.assert_allclose(y, [-1.2247, 0, 1.2247], atol=1e-4)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("axis", ["keys", "queries", "head width"])
def test_attention(kernels, axis, width):
    sizes = {"keys": 5, "queries": 3, "head width": 4, axis: width}
    S, T, K = sizes.values()
    mask = np.random.default_rng(0).random((2, 1, T, S)) < 0.8
    mask[1, 0, 0] = False
    q, k, v = normal(2, 2, T, K), normal(2, 2, S, K) / 2, 1 - normal(2, 2, S, K)[:, :, ::-1]
    y, dq, _, _ = compare(kernels, ops.Attention, q, k, v, mask=mask)
    assert not y[1, :, 0].any() and not dq[1, :, 0].any()  # the fully masked row, exactly


@pytest.mark.parametrize(
    "shape", [None, (5,), (4, 5), (4, 1), (2, 1, 1, 5), (3, 4, 5), (2, 3, 4, 5)]
)
def test_attention_masks_broadcast(kernels, shape):
    mask = None if shape is None else np.random.default_rng(1).random(shape) < 0.6
    q, k = normal(2, 3, 4, 6), normal(2, 3, 5, 6)
    compare(kernels, ops.Attention, q, k, k[::-1], mask=mask)


def test_attention_with_large_scores_and_the_axes_of_a_beam(kernels):
    q, k = 30 * normal(2, 3, 2, 1, 4), 30 * normal(2, 3, 2, 5, 4)
    compare(kernels, ops.Attention, q, k, normal(2, 3, 2, 5, 4)[::-1], tolerance=1e-3)


@pytest.mark.parametrize("width", WIDTHS)
def test_residual_dropout(kernels, width):
    x = normal(3, width)
    compare(kernels, ops.ResidualDropout, x, x[::-1] * 3, keep=2.0 * (x > 0))


@pytest.mark.parametrize("width", WIDTHS)
def test_embedding_adds_up_repeated_tokens(kernels, width):
    ids = np.random.default_rng(0).integers(5, size=(4, 9))
    _, dtable = compare(kernels, ops.Embedding, normal(6, width), ids=ids)
    assert not dtable[5].any()


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_cross_entropy(kernels, width, smoothing):
    targets = np.array([0, -100, width - 1, width // 2])
    options = {"targets": targets, "ignore_index": -100, "label_smoothing": smoothing}
    _, dlogits = compare(kernels, ops.CrossEntropy, 5 * normal(4, width) + 200, **options)
    assert not dlogits[1].any()
    options = {"targets": targets % width, "label_smoothing": smoothing}
    compare(kernels, ops.LinearCrossEntropy, normal(4, 7), normal(width, 7), **options)


def test_cross_entropy_of_a_logit_that_is_minus_infinity(kernels):
    compare(kernels, ops.CrossEntropy, np.array([[1.0, -np.inf, 2.0]]), targets=np.array([2]))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_mask_is_the_plain_one_exactly(kernels, width):
    like = np.zeros((3, width), np.float32)
    found = fused_mask(kernels.asarray(like), 0.1, 2**64 - 1)
    np.testing.assert_array_equal(to_host(found), hashed_mask(like, 0.1, 2**64 - 1))


def test_masks_have_their_rate_and_depend_on_the_seed_alone(each_path):
    like = each_path.zeros((100, 200), np.float32)
    with seeded(1, 2):
        first, second = (to_host(cuda.dropout_mask(like, 0.3)) for _ in range(2))
    with seeded(1, 2), cuda.plain():
        np.testing.assert_array_equal(to_host(cuda.dropout_mask(like, 0.3)), first)
    assert set(np.unique(first)) == {0, np.float32(1 / 0.7)}
    assert abs((first == 0).mean() - 0.3) < 0.013  # four standard deviations
    for other in (second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.03


def test_strided_inputs_are_packed_first(kernels):
    x, gain = normal(9, 5), normal(18)
    strided = upload(kernels, x).T, upload(kernels, gain)[::2], upload(kernels, gain)[1::2]
    wanted = ops.LayerNorm().forward(x.T, gain[::2], gain[1::2])
    assert_close(FUSED[ops.LayerNorm]().forward(*strided), wanted)


def test_inputs_that_are_unsafe_for_a_kernel_go_to_the_plain_op(kernels):
    def ones(*shape, dtype=np.float32):
        return kernels.ones(shape, dtype)

    q, ids = ones(2, 3, 4, 5), ones(4, dtype=np.int64)
    for op, inputs, options in [
        (ops.LayerNorm, [ones(2, 3, dtype=float), ones(3), ones(3)], {}),
        (ops.LayerNorm, [ones(0, 3), ones(3), ones(3)], {}),
        (ops.LayerNorm, [ones(2, 3), ones(1), ones(3)], {}),
        (ops.Attention, [q, ones(1, 3, 4, 5), ones(1, 3, 4, 5)], {}),
        (ops.Attention, [q, q, ones(2, 3, 4, 6)], {}),
        (ops.Attention, [q, q, q], {"mask": ones(4, 3, dtype=bool)}),
        (ops.Attention, [q, q, q], {"mask": np.ones((4, 4), bool)}),
        (ops.ResidualDropout, [q, q], {"keep": ones(5)}),
        (ops.Embedding, [ones(3, 2)], {"ids": ones(4, dtype=np.int32)}),
        (ops.CrossEntropy, [ones(5, 2)], {"targets": ids}),
        (ops.LinearCrossEntropy, [ones(5, 2), ones(3, 2)], {"targets": ids}),
    ]:
        assert cuda.fused_for(op, inputs, options) is op


def test_the_launcher_refuses_what_a_kernel_would_misread(kernels):
    x = kernels.ones((4, 4), np.float32)
    for wrong in (x.T, x[:, ::2], x.astype(float), np.ones((4, 4), np.float32), None):
        with pytest.raises(TypeError, match="branch of residual_dropout must be a contiguous"):
            launch("residual_dropout", 16, x, wrong, x, x, 16)
    for wrong in (16.0, x):
        with pytest.raises(TypeError, match="n of residual_dropout must be a Python number"):
            launch("residual_dropout", 16, x, x, x, x, wrong)
    with pytest.raises(TypeError, match="takes 5 arguments, not 4"):
        launch("residual_dropout", 16, x, x, x, x)
    with pytest.raises(TypeError, match="on the host"):
        launch("residual_dropout", 16, np.ones(16, np.float32), x, x, x, 16)
    with pytest.raises(TypeError, match="no kernel named"):
        launch("residual", 16, x)
    with pytest.raises(OverflowError):
        launch("embedding_backward", 32, x, kernels.zeros(4, np.int64), x, 2**31, 4, 4)


def test_the_launcher_knows_every_file_and_the_size_of_a_block():
    names = [path.name for path in files("minitransformer.cuda").iterdir()]
    assert sorted(name[:-3] for name in names if name.endswith(".cu")) == list(launcher.FILES)
    assert f"#define THREADS {launcher.THREADS} " in launcher.source("adam")
