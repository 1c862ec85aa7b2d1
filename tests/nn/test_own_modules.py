"""A model of the user's own: its masks, losses, modes, files and help texts."""

import inspect
import math
import re
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import models, nn, ops
from minitransformer.nn import functional as F
from tests.helpers import random_model
from tests.ops.cases import assert_close

pytestmark = pytest.mark.filterwarnings("error")
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("sentences", "shape", "cure"),
    [(2, (2, 3, 3), "mask[:, None]"), (3, (3, 3), "[:, None, None]")],
)
def test_a_mask_by_sentence_that_lands_on_another_axis_warns(sentences, shape, cure):
    layer, x, mask = nn.MultiHeadAttention(4, 2), np.ones((sentences, 3, 4)), np.ones(shape, bool)
    mask[0, ..., 2] = False
    with pytest.warns(UserWarning, match=re.escape(cure)) as caught:
        layer(x, x, mask)
    assert caught[0].filename == __file__
    layer(x, x, mask[:, None] if mask.ndim == 3 else mask[:, None, None])
    layer(x, x, mask[None])


def test_a_causal_mask_is_quiet_even_if_the_batch_is_as_long():
    layer, x = nn.MultiHeadAttention(4, 2), RANDOM.normal(size=(3, 3, 4))
    assert_close(layer(x, x, models.causal_mask(3))[:1, :1], layer(x[:1, :1], x[:1, :1]), 1e-6)


def test_a_tensor_that_is_no_parameter_is_pointed_out():
    layer = nn.ReLU()
    layer.gains = [mt.Tensor([1.0], requires_grad=True)]
    layer.constant, layer.result = mt.Tensor([1.0]), layer.gains[0] * 2
    with pytest.warns(UserWarning, match="gains.0 needs a gradient, but only") as caught:
        assert layer.parameters() == []
    assert len(caught) == 1


def test_a_module_may_be_abstract():
    class Base(nn.Module, ABC):
        @abstractmethod
        def forward(self, x): ...

    assert type("Twice", (Base,), {"forward": lambda self, x: 2 * x})()(3) == 6
    with pytest.raises(TypeError, match="abstract"):
        Base()
    assert type("Plain", (nn.Module,), {"forward": Base.forward})().parameters() == []


def test_a_class_shows_its_own_arguments():
    assert list(inspect.signature(nn.Linear).parameters) == ["in_features", "out_features", "bias"]
    assert list(inspect.signature(mt.optim.SGD).parameters)[:2] == ["params", "lr"]
    assert str(inspect.signature(nn.ReLU)) == "()"


def test_a_module_prints_its_tree_and_size():
    assert str(nn.Sequential(nn.FeedForward(20, 30), nn.ReLU())).splitlines() == [
        "Sequential(), 1,250 parameters",
        "  layers.0: FeedForward(), 1,250 parameters",
        "    expand: Linear(weight (30, 20), bias (30,)), 630 parameters",
        "    contract: Linear(weight (20, 30), bias (20,)), 620 parameters",
        "  layers.1: ReLU()",
    ]


def test_any_module_is_saved_and_loaded(tmp_path):
    first, second, path = random_model(0), random_model(1), tmp_path / "weights.safetensors"
    first.save(path)
    np.testing.assert_equal(second.load(str(path)).state_dict(), first.state_dict())
    with pytest.raises(mt.InputError, match="do not fit"):
        nn.Linear(2, 2).load(path)
    with pytest.raises(mt.InputError, match="Cannot write"):
        first.save(tmp_path / "nowhere" / "weights")
    path.write_bytes(path.read_bytes()[:-9])
    for wrong in (path, tmp_path, tmp_path / "absent"):
        with pytest.raises(mt.InputError, match=f"Cannot read {re.escape(str(wrong))}"):
            second.load(wrong)


def test_a_saved_module_is_the_file_that_a_released_run_has():
    run = Path(__file__).parents[1] / "runs" / "format1" / "run"
    stored = mt.load(run, "cpu").model
    loaded = mt.Transformer(stored.config).load(run / "model.safetensors")
    np.testing.assert_equal(loaded.state_dict(), stored.state_dict())


def test_gelu_is_exact_everywhere():
    x = np.concatenate([RANDOM.normal(size=2000) * 3, [-1e6, -17, 0, 17, 1e6]])
    assert_close(F.gelu(x), [v * math.erfc(-v / math.sqrt(2)) / 2 for v in x], 1e-12)
    assert np.isnan(F.gelu([np.nan]).item())


def test_the_loss_of_each_token_runs_a_users_op():
    class Doubled(ops.CrossEntropy):
        def forward(self, logits, **options):
            return 2 * super().forward(logits, **options)

    logits, targets = RANDOM.normal(size=(2, 3, 5)), np.array([[1, 0, 4], [2, 2, 0]])
    ours = F.cross_entropy(logits, targets, 0, 0.1, "none")
    with mt.override(ops.CrossEntropy, Doubled):
        assert_close(F.cross_entropy(logits, targets, 0, 0.1, "none"), 2 * ours)


TARGETS = np.array([[1, -100, 4], [2, 2, 0]])
AS_IN_PYTORCH = {
    **{name: ({}, {}) for name in ("gelu", "silu", "sigmoid")},
    "gelu tanh": ({"approximate": "tanh"},) * 2,
    "log_softmax": ({"axis": 1}, {"dim": 1}),
}


def assert_as_in_pytorch(ours, theirs):
    torch = pytest.importorskip("torch")
    array = RANDOM.normal(size=(2, 3, 5)) * 3
    x, their_x = mt.Tensor(array, requires_grad=True), torch.tensor(array, requires_grad=True)
    y, their_y = ours(x), theirs(torch, their_x)
    dy = np.asarray(RANDOM.normal(size=y.shape))
    their_y.backward(torch.tensor(dy))
    assert_close(y, their_y.detach().numpy())
    assert_close(mt.grad(y, [x], dy)[0], their_x.grad.numpy())


@pytest.mark.parametrize("case", AS_IN_PYTORCH)
def test_an_activation_is_as_in_pytorch(case):
    name, (ours, theirs) = case.split()[0], AS_IN_PYTORCH[case]
    assert_as_in_pytorch(
        lambda x: getattr(F, name)(x, **ours),
        lambda torch, x: getattr(torch.nn.functional, name)(x, **theirs),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_the_loss_of_a_batch_of_sentences_is_as_in_pytorch(reduction):
    options = {"ignore_index": -100, "label_smoothing": 0.1, "reduction": reduction}
    assert_as_in_pytorch(
        lambda x: F.cross_entropy(x, TARGETS, **options),
        lambda torch, x: torch.nn.functional.cross_entropy(x.mT, torch.tensor(TARGETS), **options),
    )
