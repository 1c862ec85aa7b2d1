"""Generated shapes, indices and graphs, against NumPy's values and finite differences of them."""

import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes

import minitransformer as mt
from minitransformer import ops
from minitransformer.nn import functional as F
from minitransformer.nn.composed import COMPOSED
from tests.ops.cases import assert_close, assert_differentiates, upstream

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
small_shapes = shapes.array_shapes(min_dims=1, max_dims=3, max_side=3)
sizes = st.integers(1, 4)


def broadcastable(count, max_dims=3):
    return shapes.mutually_broadcastable_shapes(num_shapes=count, max_dims=max_dims, max_side=3)


def arrays(*all_shapes, low=-2):
    """Only shapes are generated. Values are drawn evenly, which keeps them off kinks and ties."""
    rng = np.random.default_rng(0)
    return [rng.uniform(low, 2, shape) for shape in all_shapes]


def assert_like_numpy(function, *inputs):
    assert_differentiates(function, function, inputs)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow"])
@seeded
@given(broadcastable(2))
def test_arithmetic_broadcasts_with_a_tensor_on_either_side(name, drawn):
    function, (a, b) = getattr(operator, name), arrays(*drawn.input_shapes, low=0.5)
    assert_like_numpy(function, a, b)
    assert_like_numpy(lambda x: function(a, x), b)


@seeded
@given(shapes.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3))
def test_matrix_product_of_vectors_matrices_and_stacks(drawn):
    a, b = arrays(*drawn.input_shapes)
    assert_like_numpy(operator.matmul, a, b)
    assert_like_numpy(lambda x: a @ x, b)


@pytest.mark.parametrize("name", ["sum", "mean", "max"])
@seeded
@given(small_shapes, st.booleans(), st.data())
def test_reduction_over_any_axes(name, shape, keepdims, data):
    ndim = len(shape)
    axis = data.draw(st.none() | st.integers(-ndim, ndim - 1) | shapes.valid_tuple_axes(ndim))
    assert_like_numpy(lambda x: getattr(x, name)(axis=axis, keepdims=keepdims), *arrays(shape))


@seeded
@given(small_shapes, st.data())
def test_transpose_and_reshape(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    axes = [axis - len(shape) * data.draw(st.booleans()) for axis in order]
    assert_like_numpy(lambda x: x.transpose(axes).reshape(shape[0], -1).T, *arrays(shape))


@settings(seeded, max_examples=150)
@given(small_shapes, st.data())
def test_any_index(shape, data):
    picks = st.lists(st.integers(-shape[-1], shape[-1] - 1), max_size=5)
    key = data.draw(
        shapes.basic_indices(shape, allow_newaxis=True)
        | shapes.integer_array_indices(shape, result_shape=small_shapes)
        | shapes.arrays(bool, shape)
        | shapes.arrays(bool, shape[0])
        | st.tuples(st.just(...), picks | picks.filter(len).map(tuple))
    )
    assert_like_numpy(lambda x: x[key], *arrays(shape))


def call(name, x):
    return getattr(x, name)() if isinstance(x, mt.Tensor) else getattr(np, name)(x)


# Each step is smooth, and no larger than its inputs allow, so that finite differences stay exact.
STEPS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b / 2,
    "multiply": lambda a, b: a * call("tanh", b),
    "divide": lambda a, b: a / (1 + b**2),
    "exp": lambda a, b: call("exp", -a * a),
    "log": lambda a, b: call("log", 1 + a * a + b * b),
    "centre": lambda a, b: a - b.mean(),
    "reverse": lambda a, b: a[..., ::-1] if a.ndim else a,
    "product": lambda a, b: (a.reshape(-1, 1) @ call("tanh", b).reshape(1, -1)).mean(),
}
steps = st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 20), st.integers(0, 20))


@settings(seeded, max_examples=100)
@given(broadcastable(3, max_dims=2), st.lists(steps, min_size=1, max_size=10))
def test_random_expression_graph(drawn, program):
    def run(*inputs):
        values = list(inputs)
        for name, a, b in program:  # any earlier value may be used again, or never
            values.append(STEPS[name](values[-1 - a % len(values)], values[-1 - b % len(values)]))
        return values[-1]

    assert_like_numpy(run, *arrays(*drawn.input_shapes))


def assert_like_twin(op, inputs, **options):
    tensors = [mt.Tensor(x, requires_grad=True) for x in inputs]
    fused, composed = mt.apply(op, *tensors, **options), COMPOSED[op].function(*tensors, **options)
    assert_close(fused, composed)
    gradients = [mt.grad(y, tensors, upstream(y)) for y in (fused, composed)]
    for actual, wanted in zip(*gradients, strict=True):
        assert_close(actual, wanted)


@seeded
@given(broadcastable(3, max_dims=2), sizes, sizes, sizes, st.data())
@pytest.mark.filterwarnings("ignore:The first axis of this mask")
def test_attention_with_any_batch_axes_and_any_mask(drawn, queries, keys, width, data):
    a, b, c = drawn.input_shapes
    q, k, v = arrays((*a, queries, width), (*b, keys, width), (*c, keys, width))
    scores = (*np.broadcast_shapes(a, b), queries, keys)
    kept = scores[data.draw(st.integers(0, len(scores) - 1)) :]
    mask = data.draw(shapes.arrays(bool, tuple(data.draw(st.sampled_from([n, 1])) for n in kept)))
    assert_like_twin(ops.Attention, [q, k, v], mask=mask)
    assert F.attention(q, k, v, mask).shape == (*drawn.result_shape, queries, width)


@seeded
@given(shapes.array_shapes(min_dims=0, max_dims=2, max_side=3), sizes, sizes, st.integers(0, 3))
def test_row_ops_of_any_shape(batch, length, width, start):
    x, vector, table, frequencies = arrays(
        (*batch, length, width), width, (7, width), (width + 1) // 2
    )
    assert_like_twin(ops.Softmax, [x])
    assert_like_twin(ops.Linear, [x, table, table[:, 0]])
    assert_like_twin(ops.LayerNorm, [x, vector, -vector], eps=0.01)
    assert_like_twin(ops.Embedding, [table], ids=(3 * abs(x)).astype(int))
    assert_like_twin(ops.PositionalEncoding, [x], start=start)
    assert_like_twin(ops.LearnedPositions, [x, table], start=start)
    assert_like_twin(ops.LearnedFrequencies, [x, frequencies], start=start)


@seeded
@given(sizes, sizes, st.floats(0, 1), st.data())
def test_losses_with_any_targets_and_smoothing(vocab_size, width, smoothing, data):
    targets = np.array(data.draw(st.lists(st.integers(0, vocab_size - 1), min_size=1, max_size=5)))
    x, weight = arrays((len(targets), width), (vocab_size, width))
    options = {"targets": targets, "label_smoothing": smoothing}
    assert_like_twin(ops.LinearCrossEntropy, [x, weight], **options)
    assert_like_twin(ops.CrossEntropy, [x @ weight.T], ignore_index=0, **options)
