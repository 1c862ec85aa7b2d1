"""Rival architectures, attentions and positions: what holds of them all, and what each computes."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import models, nn, ops
from minitransformer.models.decoding import Decoding, can_use_cache
from minitransformer.models.size import attention_blocks, parameter_count
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD
from tests.helpers import SOURCE, TARGET
from tests.models.variants import every_variant, random_variant
from tests.ops.cases import assert_close


@every_variant
def test_the_parameters_are_counted_and_all_of_them_learn(variant):
    model = random_variant(variant)
    assert parameter_count(model.config) == sum(p.data.size for p in model.parameters())
    model.loss(SOURCE, TARGET).backward()
    assert [name for name, p in model.named_parameters() if np.abs(p.grad).max() < 1e-8] == []


@every_variant
def test_padding_and_the_future_change_nothing(variant):
    model = random_variant(variant)
    together = model(SOURCE, TARGET).data
    for source, target, logits in zip(SOURCE, TARGET, together, strict=True):
        for length in (1, 3):
            assert_close(model([source[source != PAD]], [target[:length]])[0], logits[:length])


@every_variant
def test_only_a_model_without_positions_is_blind_to_order(variant):
    model = random_variant(variant)
    first, second = model([[4, 5, 6, 2], [6, 5, 4, 2]], [[1, 7]] * 2).data
    assert np.allclose(first, second) == (variant == "positions=none")


@every_variant
def test_incremental_and_plain_decoding_agree_while_beams_are_reordered(variant):
    model, random = random_variant(variant), np.random.default_rng(0)
    with mt.no_grad():
        quick, plain = Decoding(model, SOURCE, cache=True), Decoding(model, SOURCE, cache=False)
        assert can_use_cache(model)
        tokens = np.ones((3, 1), int)
        for kept in ([0, 1, 2], [0, 1, 2], [1, 2], [0, 1], [0], [0]):
            assert_close(quick.step(tokens), plain.step(tokens))
            parents = random.integers(0, tokens.shape[1], (len(kept), 2))
            quick.select(np.array(kept), parents)
            plain.select(np.array(kept), parents)
            tokens = random.integers(3, 11, parents.shape)


@every_variant
def test_each_block_records_its_weights_once_and_recording_changes_nothing(variant):
    model = random_variant(variant)
    config, wanted = model.config, model.loss(SOURCE, TARGET)
    with F.record_attention() as weights:
        loss = model.loss(SOURCE, TARGET)
    heads = [config.attention_shape(block)[1] for block in range(len(attention_blocks(config)))]
    assert [w.shape[1] for w in weights] == heads
    assert not weights[-1].data[1, ..., 3:].any()  # the second source's padding
    assert all(gradient.any() for gradient in mt.grad(loss, weights, retain_graph=True))
    assert_close(loss, wanted)
    for pair in zip(*(mt.grad(y, model.parameters()) for y in (loss, wanted)), strict=True):
        assert_close(*pair)


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def turned(rows, position):
    frequencies = 10000.0 ** -np.arange(0, 1, 2 / rows.shape[-1])
    angles = np.multiply.outer(position, frequencies)
    return (rows.copy().view(complex) * np.exp(1j * angles)).view(float)


def rotary_weights(q, k):
    """The query stands at the last key's position."""
    return softmax(turned(k, np.arange(len(k))) @ turned(q, len(k) - 1) / np.sqrt(len(q)))


# The weights of one query q (4,) for the keys k (S, 4), in head h of the module m.
FORMULAS = {
    "attention=dot": lambda m, h, q, k: softmax(k @ q),
    "attention=additive": lambda m, h, q, k: softmax(np.tanh(q + k) @ m.score_weight.data[h]),
    "attention=additive attention_weights=sigmoid": lambda m, h, q, k: (
        1 / (1 + np.exp(-np.tanh(q + k) @ m.score_weight.data[h] - m.score_bias.data[h]))
    ),
    "attention=signed": lambda m, h, q, k: (
        softmax(k[:, :2] @ q[:2] / 2**0.5) - m.factor.data[h] * softmax(k[:, 2:] @ q[2:] / 2**0.5)
    ),
    "positions=rotary": lambda m, h, q, k: rotary_weights(q, k),
    "attention=signed positions=rotary": lambda m, h, q, k: (
        rotary_weights(q[:2], k[:, :2]) - m.factor.data[h] * rotary_weights(q[2:], k[:, 2:])
    ),
}


@pytest.mark.parametrize("variant", FORMULAS)
def test_an_attention_computes_its_formula(variant):
    module = random_variant(variant).decoder[0].self_attention
    x = mt.Tensor(np.random.default_rng(0).standard_normal((1, 5, 12)))
    q, k, v = (part(x).data.reshape(5, 3, 4) for part in (module.query, module.key, module.value))
    weights = np.zeros((3, 5, 5))
    for h, t in np.ndindex(3, 5):
        weights[h, t, : t + 1] = FORMULAS[variant](module, h, q[t, h], k[: t + 1, h])
    wanted = module.output(np.einsum("hts,shk->thk", weights, v).reshape(1, 5, 12))
    assert_close(module(x, x, models.causal_mask(5)), wanted)
    with F.record_attention() as recorded:
        module(x, x, models.causal_mask(5))
    assert_close(recorded[0][0], weights)


@pytest.mark.parametrize("variant", ["attention=dot", "attention=signed", "positions=rotary"])
def test_a_students_attention_op_runs_inside_the_dot_products(variant):
    class Doubled(ops.Attention):
        def forward(self, q, k, v, *, mask=None):
            return 2 * super().forward(q, k, v, mask=mask)

    module = random_variant(variant).encoder[0].self_attention
    x = mt.Tensor(np.random.default_rng(0).standard_normal((1, 5, 12)))
    wanted = 2 * module(x, x) - module.output.bias
    with mt.override(ops.Attention, Doubled):
        assert_close(module(x, x), wanted)
        with F.record_attention() as recorded:
            assert_close(module(x, x), wanted)
    assert len(recorded) == 1


def test_a_users_attention_module_is_decoded_without_the_cache():
    with mt.override(nn.MultiHeadAttention, type("Mine", (nn.MultiHeadAttention,), {})):
        model = random_variant("architecture=convolutional")
    assert not can_use_cache(model)


def test_the_convolutional_encoder_sees_one_more_neighbour_with_each_layer():
    model = random_variant("architecture=convolutional")
    memory, _ = model.encode([[4] * 7, [4, 4, 4, 5, 4, 4, 4]])
    changed = np.abs(memory.data[0] - memory.data[1]).max(axis=-1) > 1e-12
    assert changed.tolist() == [False, *[True] * 5, False]


@pytest.mark.parametrize("architecture", ["recurrent", "convolutional"])
def test_a_rival_is_no_transformer_but_checks_its_input_as_one(architecture):
    model = random_variant(f"architecture={architecture}")
    with pytest.raises(mt.InputError, match=f"architecture={architecture}.*build_model"):
        mt.Transformer(model.config)
    with pytest.raises(mt.InputError, match="3 sources but 2 targets"):
        model(SOURCE, TARGET[:2])


def test_a_learned_table_names_its_limit():
    with pytest.raises(mt.InputError, match="has 5 positions"):
        random_variant("positions=learned max_length=4")(SOURCE, TARGET)
