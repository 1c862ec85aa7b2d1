"""Modules and models, overrides, and what the caller is left with."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn, ops
from minitransformer.checking.catalogue import SMALL, SOURCE, TARGET, example
from minitransformer.nn import functional as F
from tests.checking.gallery import GALLERY

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(2, 3, 4))


def failure(*arguments, **keywords):
    with pytest.raises(mt.GradientError) as caught:
        mt.gradcheck(*arguments, **keywords)
    return caught.value.report


def test_the_caller_keeps_arrays_parameters_and_modes():
    layer = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.5), nn.LayerNorm(4))
    layer.layers[2].eval()
    x = mt.Tensor(X.astype(np.float32), requires_grad=True)
    tensors = [x, *layer.parameters()]
    before = [(t.data, t.data.copy()) for t in tensors]
    with mt.seeded(1):
        expected = F.dropout(x).data
    with mt.seeded(1), mt.no_grad(), mt.detect_anomaly(), np.errstate(all="raise"):
        assert mt.gradcheck(layer, x)
        assert not (x * 2).requires_grad
        assert np.array_equal(F.dropout(x).data, expected)
    for tensor, (array, values) in zip(tensors, before, strict=True):
        assert tensor.data is array and np.array_equal(array, values) and tensor.grad is None
    assert [module.training for module in layer.modules()] == [True, True, True, False]


def test_the_same_seed_gives_the_same_report():
    layer = nn.FeedForward(4, 5)
    errors = [mt.gradcheck(layer, X, check=mt.CheckOptions(seed=s)).max_error for s in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_small_inputs_get_every_entry_and_large_ones_directions():
    report = mt.gradcheck(ops.Linear, np.tile(X, (1, 1, 100)), np.tile(X[0], (1, 100)), X[0, :, 0])
    assert "over 3 entries and 4 random directions" in " ".join(str(report).split())


def test_tied_and_frozen_parameters():
    layer = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    layer.layers[1].weight = layer.layers[0].weight
    layer.layers[1].bias.requires_grad = False
    assert f"over {X.size + 16 + 4} entries" in str(mt.gradcheck(layer, X))


@pytest.mark.parametrize(
    "ours, name, cause",
    [
        (ops.Softmax, "softmax_as_sigmoid", "diagonal"),
        (ops.Attention, "attention_without_its_scale", "factor"),
        (ops.LayerNorm, "bias_before_gain", "order"),
        (ops.ReLU, "zeroes_dy_in_place", "changes-input"),
        (ops.Add, "broadcast_not_summed", "missing-sum"),
        (ops.Exp, "not_written", "missing"),
    ],
)
def test_the_op_at_fault_is_found_inside_a_model(ours, name, cause):
    with mt.override(ours, GALLERY[name].target):
        report = failure(mt.Transformer(SMALL).loss, SOURCE, TARGET)
    assert report.ops == [name] and cause in report.causes


def test_the_parameter_is_named():
    with mt.override(ops.LayerNorm, GALLERY["bias_before_gain"].target):
        assert "encoder.0.around_self.norm.gain" in str(
            failure(mt.Transformer(SMALL), SOURCE, TARGET)
        )


def test_two_mistakes_that_cancel_are_still_found():
    class Negated(ops.Tanh):
        def backward(self, dy):
            return -super().backward(dy)

    assert failure(lambda x: mt.apply(Negated, mt.apply(Negated, x)), X).causes == ["sign"]


def test_a_mistake_in_a_late_call_is_found():
    class WrongWhenLarge(ops.Multiply):
        def backward(self, dy):
            return dy * self.b * (1 + (self.b > 5)), None

    def chain(x):
        for factor in (1.5, 2.0, 3.0, 9.0):
            x = mt.apply(WrongWhenLarge, x, factor)
        return x

    assert "call 4 of 4" in str(failure(chain, X))


def test_a_cut_inside_a_large_layer_names_a_parameter():
    class Cut(nn.FeedForward):
        def forward(self, x):
            return self.contract(self.expand(x).detach())

    report = failure(Cut(4, 600), X)
    assert report.causes == ["graph-cut"]
    assert [finding.input for finding in report.findings] == ["x", "expand.weight", "expand.bias"]
    assert "input x of Linear" in " ".join(str(report).split())


def test_an_overridden_op_is_checked_as_it_would_run():
    diagonal, attention = GALLERY["softmax_as_sigmoid"].target, example("ops.Attention")
    with mt.override(ops.Softmax, diagonal):
        assert failure(ops.Softmax, X).ops == [diagonal.__name__]
        assert failure(ops.Attention, *attention.inputs).ops == [diagonal.__name__]


def test_a_replacement_may_call_the_op_that_it_replaces():
    class Wrapper(mt.Op):
        def forward(self, x):
            self.x = mt.Tensor(x, requires_grad=True)
            self.y = F.softmax(self.x)
            return self.y.data

        def backward(self, dy):
            return mt.grad(self.y, [self.x], dy, retain_graph=True)[0]

    with mt.override(ops.Softmax, Wrapper), mt.no_grad():
        assert mt.gradcheck(ops.Softmax, X)


@pytest.mark.parametrize(
    "arguments, keywords, words",
    [
        ((ops.ReLU(), X), {}, "Pass the class itself"),
        ((nn.ReLU, X), {}, "Build the module first"),
        ((X, ops.ReLU), {}, "first argument"),
        ((ops.ReLU, [1, 2]), {}, r"write \[1.0, 2.0\]"),
        ((ops.ReLU, X * 1j), {}, "complex"),
        ((mt.Op, X), {}, "no forward"),
        ((lambda x: None, X), {}, "must return a tensor"),
        ((ops.ReLU, X), {"check": {"seed": 1}}, "CheckOptions"),
    ],
)
def test_a_wrong_call_is_explained(arguments, keywords, words):
    with pytest.raises(mt.InputError, match=words):
        mt.gradcheck(*arguments, **keywords)


@pytest.mark.parametrize("option", [{"seed": -1}, {"tolerance": 0}, {"directions": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(mt.InputError, match=next(iter(option))):
        mt.CheckOptions(**option)


@pytest.mark.slow
def test_the_tiny_model_passes():
    sizes = {
        "width": 128,
        "heads": 4,
        "feed_forward": 256,
        "encoder_layers": 4,
        "decoder_layers": 4,
    }
    with mt.seeded(0):
        model = mt.Transformer(mt.Config(vocab_size=9700, **sizes))
    source, target = np.random.default_rng(0).integers(4, 9700, (2, 2, 8))
    assert mt.gradcheck(model, source, target)


class Scaled(mt.Op):
    def forward(self, x, gain):
        self.x, self.gain = x, gain
        return x * gain

    def backward(self, dy):
        return dy * self.gain, (dy * self.x).sum(axis=0)


class WrongForX(Scaled):
    def backward(self, dy):
        return dy, super().backward(dy)[1]


@pytest.mark.parametrize("as_target", [lambda op: op, lambda op: lambda x, g: mt.apply(op, x, g)])
def test_an_input_of_integers_cannot_hide_a_wrong_gradient(as_target):
    x, gain = np.arange(6).reshape(2, 3), np.array([0.5, 2.0, 3.0])
    with pytest.warns(UserWarning, match="x was not checked, because it holds integers"):
        assert mt.gradcheck(as_target(WrongForX), x, gain).outcome == "inconclusive"
    report = mt.gradcheck(as_target(Scaled), x, gain)
    assert report and "x holds integers. As floats, the outcome is pass" in str(report)


def test_integers_are_noticed_even_if_a_dy_of_ones_gives_them_no_gradient():
    class Centred(mt.Op):
        def forward(self, x, shift):
            return x - x.mean() + shift

        def backward(self, dy):
            return 2 * (dy - dy.mean()), dy

    with pytest.warns(UserWarning, match="x was not checked"):
        assert not mt.gradcheck(Centred, np.arange(4), np.linspace(1, 2, 4))
