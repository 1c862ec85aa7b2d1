import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn
from minitransformer.models import DecoderLayer
from minitransformer.models.decoding import Decoding, can_use_cache
from minitransformer.models.size import parameter_count
from minitransformer.nn import functional as F
from minitransformer.training import PRESETS
from tests.helpers import SOURCE, TARGET, random_model

SHAPES = [{}, {"norm": "pre"}, {"head_width": 5, "block_heads": (1, 2, 3, 1, 4, 2)}]


def test_the_default_is_the_papers_base_model():
    config = mt.Config()
    assert config == PRESETS["base"].config
    assert (config.encoder_layers, config.decoder_layers, config.heads) == (6, 6, 8)
    assert (config.width, config.feed_forward, config.norm) == (512, 2048, "post")
    assert (config.dropout, config.label_smoothing, config.warmup) == (0.1, 0.1, 4000)


def test_tiny_has_the_published_size():
    assert round(parameter_count(PRESETS["tiny"].config), -5) == 2_600_000


@pytest.mark.parametrize("settings", SHAPES)
def test_the_size_is_known_in_advance(settings):
    model = random_model(**settings)
    assert parameter_count(model.config) == sum(p.data.size for p in model.parameters())


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_every_parameter_of_a_fresh_model_gets_a_float32_gradient(norm):
    model = mt.Transformer(random_model(norm=norm, dropout=0.1).config)
    model.loss(SOURCE, TARGET, 0.1).backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.dtype == np.float32 and np.abs(parameter.grad).max() > 1e-6, name


def test_the_loss_is_the_cross_entropy_of_the_logits():
    model = random_model()
    logits = model(SOURCE, TARGET[:, :-1]).reshape(-1, 11)
    plain = F.cross_entropy(logits, TARGET[:, 1:].ravel(), 0, 0.1, reduction="sum")
    assert model.loss(SOURCE, TARGET, 0.1).item() == pytest.approx(plain.item(), abs=1e-10)


def test_padding_changes_nothing():
    model = random_model()
    alone = model(SOURCE[1:2, :3], TARGET[1:2, :2])
    np.testing.assert_allclose(model(SOURCE, TARGET).data[1, :2], alone.data[0], atol=1e-12)


def test_a_position_sees_its_past_and_not_its_future():
    model, changed = random_model(), TARGET.copy()
    changed[:, 2] = 7
    difference = np.abs(model(SOURCE, TARGET).data - model(SOURCE, changed).data).max(axis=(0, 2))
    assert difference[:2].max() == 0 and difference[2:].min() > 1e-4


def test_dropout_acts_only_in_training_and_follows_the_seed():
    model = random_model(dropout=0.3)

    def loss(*key):
        with mt.seeded(*key):
            return model.loss(SOURCE, TARGET).item()

    assert loss(1) == loss(1) and len({loss(1), loss(2), loss(1, 0)}) == 3
    model.eval()
    assert loss(1) == loss(2)


@pytest.mark.parametrize("settings", SHAPES)
def test_cached_and_plain_decoding_agree_on_a_long_input_while_beams_are_reordered(settings):
    model, random = random_model(**settings), np.random.default_rng(0)
    source = random.integers(3, 11, (3, 300))
    source[1, 100:] = 0
    with mt.no_grad():
        cached, plain = Decoding(model, source, cache=True), Decoding(model, source, cache=False)
        tokens = np.ones((3, 1), int)
        for kept in ([0, 1, 2], [0, 1, 2], [1, 2], [0, 1], [0]):
            np.testing.assert_allclose(cached.step(tokens), plain.step(tokens), atol=1e-10)
            parents = random.integers(0, tokens.shape[1], (len(kept), 2))
            cached.select(np.array(kept), parents)
            plain.select(np.array(kept), parents)
            tokens = random.integers(3, 11, parents.shape)


@pytest.mark.parametrize("original", [DecoderLayer, nn.MultiHeadAttention, mt.Transformer])
def test_a_users_decoder_is_not_replaced_by_the_cache(original):
    assert can_use_cache(random_model())
    with mt.override(original, type("Mine", (original,), {})):
        assert not can_use_cache(random_model())


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (SOURCE[0], TARGET, r"source .* not \(6,\)"),
        (SOURCE, TARGET[:2], "3 sources but 2 targets"),
        (SOURCE + 5, TARGET, "Token id 11"),
        (SOURCE, -TARGET, "Token id -1"),
        (SOURCE * 1.0, TARGET, "integers, not float64"),
    ],
)
def test_bad_ids_are_named(source, target, message):
    with pytest.raises(mt.InputError, match=message):
        random_model()(source, target)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.int16, np.uint64])
def test_ids_may_be_of_any_integer_type(dtype):
    model = random_model()
    loss = model.loss(SOURCE.astype(dtype), TARGET.astype(dtype))
    assert loss.item() == model.loss(SOURCE.tolist(), TARGET.tolist()).item()
