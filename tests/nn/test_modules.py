"""Module's methods, and the layers."""

from types import SimpleNamespace

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn
from minitransformer.nn import functional as F
from tests.ops.cases import assert_close, numeric_gradients, upstream


class Nested(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 3)
        self.blocks = [nn.Dropout(), {"norm": nn.LayerNorm(3)}]
        self.tied = self.first.weight
        self.constant = mt.Tensor([1.0])
        self.first.owner = self  # a cycle


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def randomised(module):
    rng = np.random.default_rng(0)
    for parameter in module.parameters():
        parameter.data = rng.normal(size=parameter.shape)
    return module


def test_parameters_and_modules_are_found_once_each_with_dotted_names():
    model = Nested()
    names = ["first.weight", "first.bias", "blocks.1.norm.gain", "blocks.1.norm.bias"]
    assert [name for name, _ in model.named_parameters()] == names
    assert list(dict(model.named_modules())) == ["", "first", "blocks.0", "blocks.1.norm"]


def test_train_and_eval_reach_every_module_of_this_model_only():
    model, other, x = Nested(), Nested(), np.ones(100)
    assert model.eval() is model and not any(module.training for module in model.modules())
    assert other.training and other.blocks[0].training
    assert_close(model.blocks[0](x), x)
    assert set(model.train().blocks[0](x).data) == {0, 2}


def test_double_to_and_zero_grad_keep_the_same_parameter_objects():
    layer = nn.Linear(2, 3)
    weight = layer.weight
    layer(np.ones(2)).sum().backward()
    assert weight.dtype == weight.grad.dtype == np.float32
    assert layer.double().to("cpu").weight is weight
    assert weight.dtype == weight.grad.dtype == np.float64
    layer.zero_grad()
    assert weight.grad is None


def test_state_dict_round_trip_copies_and_keeps_ties_and_types():
    source, copy = Nested(), Nested()
    state = {name: array.astype(float) for name, array in source.state_dict().items()}
    copy.load_state_dict(state)
    for array in [*state.values(), *source.state_dict().values()]:
        array += 1
    np.testing.assert_equal(copy.state_dict(), source.state_dict())
    assert copy.tied is copy.first.weight and copy.tied.dtype == np.float32


@pytest.mark.parametrize(
    "rest, message",
    [
        ({}, "bias is missing"),
        ({"bias": np.ones(1)}, r"bias has shape \(1,\) instead of \(3,\)"),
        ({"bias": np.ones(3), "gain": np.ones(3)}, "gain is not in the model"),
    ],
)
def test_weights_that_do_not_fit_are_named_and_change_nothing(rest, message):
    layer = nn.Linear(2, 3)
    before = layer.state_dict()
    with pytest.raises(mt.InputError, match=message):
        layer.load_state_dict({"weight": np.ones((3, 2)), **rest})
    np.testing.assert_equal(layer.state_dict(), before)


def test_initial_weights_depend_on_the_seed_and_have_the_stated_sizes():
    def weights(seed):
        with mt.seeded(seed):
            return nn.Linear(100, 200).weight.data, nn.Embedding(200, 100).weight.data

    np.testing.assert_equal(weights(0), weights(0))
    assert (weights(0)[0] != weights(1)[0]).any()
    assert [x.var() for x in weights(0)] == pytest.approx([2 / 300, 1 / 100], rel=0.05)


def test_feed_forward_is_two_linear_maps_around_a_relu():
    layer, x = randomised(nn.FeedForward(3, 5)), random(2, 3)
    w1, b1, w2, b2 = layer.state_dict().values()
    assert_close(layer(x), np.maximum(x @ w1.T + b1, 0) @ w2.T + b2)
    assert_close(nn.Sequential(layer.expand, nn.ReLU(), layer.contract)(x), layer(x))


def test_residual_puts_its_norm_after_the_sum_or_before_the_sublayer():
    post, pre = randomised(nn.Residual(4)), randomised(nn.Residual(4, norm="pre"))
    x = mt.Tensor(random(2, 4))
    assert_close(post(x, mt.Tensor.tanh), post.norm(x + x.tanh()))
    assert_close(pre(x, mt.Tensor.tanh), x + pre.norm(x).tanh())


@pytest.mark.parametrize("width, heads, head_width", [(6, 2, None), (5, 3, 2)])
def test_multi_head_attention_equals_its_heads_taken_one_at_a_time(width, heads, head_width):
    layer = randomised(nn.MultiHeadAttention(width, heads, head_width))
    x, context, mask = random(2, 3, width), random(2, 4, width), random(2, 1, 3, 4) > -0.5
    projected = [layer.query(x), layer.key(context), layer.value(context)]
    split = zip(*(np.split(part.data, heads, axis=-1) for part in projected), strict=True)
    outputs = [F.attention(q, k, v, mask[:, 0]) for q, k, v in split]
    assert_close(layer(x, context, mask), layer.output(F.concatenate(outputs, axis=-1)))
    assert layer.key.bias is None


def test_self_attention_gradients_match_finite_differences():
    layer, x = randomised(nn.MultiHeadAttention(4, 2)), nn.Parameter(random(2, 3, 4))
    leaves = [x, *layer.parameters()]

    def forward(*arrays):
        for leaf, array in zip(leaves, arrays, strict=True):
            leaf.data = array
        return layer(x, x, np.tri(3, dtype=bool))

    arrays = [leaf.data for leaf in leaves]
    y = forward(*arrays)
    numeric = numeric_gradients(lambda *xs: forward(*xs).data, arrays, upstream(y))
    for gradient, wanted in zip(mt.grad(y, leaves, upstream(y)), numeric, strict=True):
        assert_close(gradient, wanted, 1e-6)


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_every_parameter_of_a_fresh_model_gets_a_gradient(norm):
    sizes = {"vocab_size": 9, "width": 8, "heads": 2, "feed_forward": 16}
    with mt.seeded(0):
        model = mt.Transformer(mt.Config(**sizes, encoder_layers=2, decoder_layers=2, norm=norm))
        model.loss([[4, 5, 6], [7, 8, 0]], [[1, 6, 5, 4], [1, 8, 7, 0]], 0.1).backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.dtype == np.float32, name
        assert 1e-4 < np.abs(parameter.grad).max() < np.inf, name  # more than rounding noise


def test_a_subclass_that_lists_its_own_parameters_is_converted_and_checked():
    class Boxed(nn.Module):
        def __init__(self):
            self.box = SimpleNamespace(weight=nn.Parameter(np.ones(2, np.float32)))

        def named_parameters(self):
            return [("weight", self.box.weight)]

        def forward(self):
            return self.box.weight.tanh()

    assert mt.gradcheck(Boxed()).outcome == "pass"
    assert Boxed().double().box.weight.dtype == np.float64
