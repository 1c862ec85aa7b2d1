"""The sizes of activations and gradients, and lesson 16's hidden faults."""

from itertools import combinations

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import course, models, nn
from minitransformer.errors import InputError
from minitransformer.plots.sizes import size_chart
from tests.plots.test_figures import drawn_texts

X = mt.Tensor([3.0, -4.0])
RMS = 12.5**0.5
SMALL = {"vocab_size": 9, "width": 8, "heads": 2, "feed_forward": 8}
CONFIG = mt.Config(**SMALL, encoder_layers=1, decoder_layers=1)
IDS = np.array([[1, 4, 5, 2]])


class Times(nn.Module):
    def __init__(self, factor):
        self.factor = nn.Parameter(np.array(factor))

    def forward(self, x):
        return x * self.factor


class Wired(nn.Module):
    def __init__(self, wiring, **parts):
        self.wiring = wiring
        vars(self).update(parts)

    def forward(self, x):
        return self.wiring(self, x)


def sizes_of(model, depth=None):
    return course.layer_sizes(model, lambda: model(X).sum(), depth)


def test_each_call_has_its_own_sizes_in_the_order_of_finishing():
    sizes = sizes_of(Wired(lambda m, x: m.a(m.b(m.a(x))), b=Times(5.0), a=Times(2.0)))
    assert list(sizes) == ["a (call 1)", "b", "a (call 2)", "(whole model)"]
    wanted = [(2 * RMS, 10), (10 * RMS, 2), (20 * RMS, 1), (20 * RMS, 1)]
    np.testing.assert_allclose(list(sizes.values()), wanted)


def test_several_outputs_a_cut_graph_and_a_forgotten_module():
    many = Wired(lambda m, x: (m.a(x), None, {"unused": m.a(x), "mask": x.data > 0}), a=Times(1.0))
    parts = {"many": many, "cut": Times(1.0), "forgotten": Times(1.0)}
    model = Wired(lambda m, x: m.many(x)[0] * 3 + m.cut(x).detach(), **parts)
    assert sizes_of(model, depth=1) == {
        "many[0]": pytest.approx((RMS, 3)),
        "many[2][unused]": (pytest.approx(RMS), None),
        "many[2][mask]": (pytest.approx(0.5**0.5), None),
        "cut": (pytest.approx(RMS), None),
        "(whole model)": pytest.approx((4 * RMS, 1)),
        "forgotten": (None, None),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [0.0, 1e-200, 1e200, np.inf, np.nan])
def test_extreme_sizes_are_reported_as_they_are(factor):
    sizes = sizes_of(nn.Sequential(Times(1.0), Times(factor)))
    np.testing.assert_allclose([sizes["layers.0"][1], sizes["layers.1"][0]], [factor, factor * RMS])


def test_a_model_with_no_graph_has_activations_only():
    assert sizes_of(nn.ReLU()) == {"(whole model)": (pytest.approx(4.5**0.5), None)}


def test_a_module_with_a_call_of_its_own_is_measured():
    class Micrograd(nn.Module):
        def forward(self, x):
            return x * 2

        __call__ = forward

    model = nn.Sequential(Times(1.0), Micrograd())
    assert sizes_of(model)["layers.1"] == pytest.approx((2 * RMS, 1))
    assert type(model.layers[1]) is Micrograd


@pytest.mark.parametrize(("fails", "depth"), [(False, None), (False, 1), (True, None)])
def test_the_model_is_left_as_it_was(fails, depth):
    model = mt.Transformer(CONFIG)
    model.encoder[0].eval()
    model.embedding.weight.grad = kept = np.ones((9, 8), np.float32)
    before = [dict(vars(module)) for module in model.modules()]

    def loss():
        return model.eval().loss(IDS, IDS) * (1 / (not fails))

    if fails:
        with pytest.raises(ZeroDivisionError):
            course.layer_sizes(model, loss)
    else:
        with mt.no_grad():
            assert all(all(pair) for pair in course.layer_sizes(model, loss, depth).values())
    assert [vars(module) for module in model.modules()] == before
    assert model.embedding.weight.grad is kept and (kept == 1).all()
    assert all(weight.grad is None for weight in model.parameters()[1:])


@pytest.mark.parametrize("architecture", ["transformer", "recurrent", "convolutional"])
def test_every_part_of_the_librarys_models_is_seen(architecture):
    model = models.build_model(CONFIG.with_settings({"architecture": architecture}))
    sizes = course.layer_sizes(model, lambda: model.loss(IDS, IDS))
    assert len(sizes) > 4 and [name for name, (x, _) in sizes.items() if not x] == []


def test_depth_counts_modules_and_not_lists():
    model = nn.Sequential(nn.Sequential(Times(1.0)))
    assert [len(sizes_of(model, depth)) for depth in (0, 1, 2, None)] == [1, 2, 3, 3]


def test_wrong_arguments_are_explained():
    model = Times(1.0)
    for arguments, words in [
        ((model, model(X).sum()), "a module and a function"),
        ((model, model), "a module and a function"),
        ((model, lambda: model(X)), r"shape \(2,\)"),
        ((model, lambda: model(X).sum().item()), "not float"),
        ((model, lambda: Times(1.0)(X).sum()), "no module of this model"),
        ((model, lambda: model(X).sum(), -1), "depth"),
    ]:
        with pytest.raises(InputError, match=words):
            course.draw_sizes(*arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("usual", [{}, {"$x_$" * 30: (1e308, 5e-324), "b": (1.0, 1e-3)}])
def test_the_figure_writes_what_a_log_axis_cannot_show(usual, monkeypatch):
    odd = {"zero": (0.0, None), "wild": (np.inf, np.nan), "idle": (None, None)}
    figure = size_chart(odd | usual)
    texts = drawn_texts(figure, monkeypatch)
    columns = [[text.get_text() for text in axes.texts[:3]] for axes in figure.axes]
    assert columns == [["0", "∞", "not called"], ["no gradient", "nan", "not called"]]
    for axes, values in zip(figure.axes, zip(*usual.values(), strict=True), strict=False):
        powers, rows = axes.lines[0].get_data()
        assert np.allclose(powers, np.log10(values)) and list(rows) == [3, 4]
        assert axes.get_xlim()[0] < min(powers) and max(powers) < axes.get_xlim()[1]
    for label, box in texts:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), label
    for (one, a), (other, b) in combinations(texts, 2):
        assert not a.padded(-1).overlaps(b.padded(-1)), (one, other)


def test_a_faulty_model_prints_as_the_healthy_one_does():
    class Healthy(mt.Transformer):
        mean_loss = step = None

    for case in "ABCDEFG":
        assert repr(course.with_fault(Healthy, case)(CONFIG)) == repr(Healthy(CONFIG))
    for arguments in [(Healthy, "H"), (mt.Transformer, "A")]:
        with pytest.raises(InputError):
            course.with_fault(*arguments)
