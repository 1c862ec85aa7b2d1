"""The loss that asks two passes of dropout to agree."""

import pytest

import minitransformer as mt
from minitransformer.models.consistency import consistency_loss
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD
from tests.helpers import SOURCE, TARGET, random_model, same_weights, small
from tests.models.variants import random_variant
from tests.ops.cases import assert_close


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize("architecture", ["transformer", "recurrent", "convolutional"])
def test_the_loss_and_its_gradient_are_those_of_the_definition(architecture, smoothing):
    model = random_variant(f"architecture={architecture} dropout=0.3").train()
    with mt.seeded(1):
        found = consistency_loss(model, SOURCE, TARGET, smoothing, alpha=3)
    with mt.seeded(1):
        first, second = (model.loss(SOURCE, TARGET, smoothing) for _ in range(2))
    with mt.seeded(1):
        p, q = (F.softmax(model(SOURCE, TARGET[:, :-1])) for _ in range(2))
    distance = -(((p * q) ** 0.5).sum(axis=-1).log() * (TARGET[:, 1:] != PAD)).sum()
    wanted = (first + second) / 2 + 3 * distance
    assert distance.data > 0.01
    assert_close(found, wanted.data)
    gradients = (mt.grad(loss, model.parameters()) for loss in (found, wanted))
    for ours, theirs in zip(*gradients, strict=True):
        assert_close(ours, theirs)


def test_the_setting_reaches_training_and_is_stored(tmp_path):
    mt.train("reverse", steps=4, out=tmp_path / "whole", **small(dropout=0.2, consistency=2))
    mt.train("reverse", steps=4, out=tmp_path / "plain", **small(dropout=0.2))
    assert not same_weights(tmp_path / "whole", tmp_path / "plain")
    assert mt.load(tmp_path / "whole").model.config.consistency == 2


def test_a_loss_of_the_users_is_never_left_out_in_silence():
    class Mine(mt.Transformer):
        def loss(self, source, target, label_smoothing=0.0):
            return 2 * super().loss(source, target, label_smoothing)

    with pytest.raises(mt.InputError, match="would leave out the loss method of Mine"):
        consistency_loss(Mine(random_model().config), SOURCE, TARGET, 0.1, alpha=1)
