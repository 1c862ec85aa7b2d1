import numpy as np
import pytest

import minitransformer as mt
from minitransformer import experiments
from minitransformer.data import Vocabulary
from minitransformer.data.batches import Batch, encode_pairs
from minitransformer.experiments.heads import attention_blocks
from minitransformer.models import build_model, size
from minitransformer.models.size import parameter_count

PAIRS = [("abc", "de"), ("f", "ghij"), ("kl mn", "o")]
BATCH = Batch.of(encode_pairs(PAIRS, Vocabulary(), 20))
VARIANTS = [
    {},
    {"attention": "signed", "positions": "rotary"},
    {"attention": "additive", "attention_weights": "sigmoid"},
    {"architecture": "convolutional"},
]


def translator(**settings):
    """Untrained, in float64, with no parameter at a special value. Dropout must be ignored."""
    shape = {"vocab_size": 259, "width": 12, "encoder_layers": 1, "decoder_layers": 2}
    config = mt.Config(**shape, heads=3, feed_forward=8).with_settings(settings)
    with mt.seeded(0):
        model = build_model(config).double().eval()
    random = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.data += 0.2 * random.standard_normal(parameter.shape)
    return mt.Translator(model, Vocabulary(), threads=1)


def set_gates(block, gates):
    """A real gate on each head's output (B, H, T, K), independent of the one under test."""
    gates = np.reshape(gates, (-1, 1, 1))
    block.merge_heads = lambda x: type(block).merge_heads(block, x * gates)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_scores_are_the_mean_absolute_slope_of_each_sentences_loss(settings):
    subject = translator(**settings)
    scores, model = experiments.head_scores(subject, PAIRS), subject.model

    def losses(block, gates):
        set_gates(block, gates)
        return np.array([model.loss(*sentence).item() for sentence in BATCH.split(3)])

    assert len(scores) == len(size.attention_blocks(model.config))
    for name, block in attention_blocks(model).items():
        slopes = [(losses(block, 1 + h) - losses(block, 1 - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
        set_gates(block, np.ones(3))
        np.testing.assert_allclose(scores[name], np.abs(slopes).mean(axis=1), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_removal_equals_a_zero_gate_and_makes_the_model_smaller(settings):
    subject = translator(**settings)
    blocks, before = attention_blocks(subject.model), subject.model.state_dict()
    first, *_, last = blocks
    smaller = experiments.remove_heads(subject, {first: [1], last: [0]})
    smaller = experiments.remove_heads(smaller, {last: [1]})  # which was head 2
    assert all(np.array_equal(x, before[name]) for name, x in subject.model.state_dict().items())
    set_gates(blocks[first], [1, 0, 1])
    set_gates(blocks[last], [0, 1, 0])
    np.testing.assert_allclose(smaller.model(*BATCH).data, subject.model(*BATCH).data, atol=1e-12)
    size = sum(parameter.data.size for parameter in smaller.model.parameters())
    assert size == parameter_count(smaller.model.config) < parameter_count(subject.model.config)


def test_a_head_that_does_nothing_goes_first_and_each_block_keeps_one():
    subject = translator()
    subject.model.decoder[0].cross_attention.output.weight.data[:, 4:8] = 0
    with mt.no_grad():
        smaller = experiments.prune_heads(subject, 14, PAIRS)
    assert smaller.model.config.block_heads == (3, 3, 2, 3, 3)
    np.testing.assert_allclose(smaller.model(*BATCH).data, subject.model(*BATCH).data, atol=1e-12)
    assert experiments.prune_heads(subject, 5, PAIRS).model.config.block_heads == (1,) * 5


def test_the_curve_scores_heads_on_pairs_that_it_does_not_measure_on(trained):
    pairs = trained.held_out(None, "valid", None)[0]
    curve = experiments.head_curve(trained, beam=1, random_orders=2)
    lines = [(line["order"], line["heads"], line["runs"]) for line in curve.summary()]
    assert lines == [(o, n, r) for o, r in [("scored", 1), ("random", 2)] for n in (6, 5, 4, 3)]
    expected = experiments.quality(experiments.prune_heads(trained, 4, pairs[1::2]), pairs[::2], 1)
    assert expected.items() <= curve.rows[2].items()


@pytest.mark.parametrize(
    "heads, text",
    [
        ({"encoder.0.self_attention": [0, 1, 2]}, "Leave at least one"),
        ({"encoder.0.self_attention": [3]}, "heads 0 to 2"),
        ({"encoder.0.self_attention": [-1]}, "heads 0 to 2"),
        ({"encoder.0.self_attention": 1}, "Give a list"),
        ({"encoder.0.attention": [0]}, "Did you mean 'encoder.0.self_attention'"),
        ([0], "by their block"),
    ],
)
def test_heads_that_cannot_be_removed_are_refused(heads, text):
    with pytest.raises(mt.InputError, match=text):
        experiments.remove_heads(translator(), heads)


def test_what_does_not_apply_is_refused_by_name():
    class MyFeedForward(mt.nn.FeedForward):
        pass

    with mt.override(mt.nn.FeedForward, MyFeedForward):
        own = translator()
        assert len(experiments.head_scores(own, PAIRS)) == 5
    pruned = experiments.prune_heads(own, 6, PAIRS)  # the translator has kept its parts
    assert type(pruned.model.decoder[0].feed_forward) is MyFeedForward
    for arguments, text in [
        ((translator(architecture="recurrent"), 1, PAIRS), "architecture=recurrent has no heads"),
        ((translator(), 4, PAIRS), "from 5, one head for each"),
        ((translator(), 16, PAIRS), "to the 15 heads"),
        ((translator(), 6), "needs a run folder"),
        ((translator(), 6, ["ab"]), "pairs must be"),
        ((translator().model, 6, PAIRS), "Expected a translator"),
        ((mt.Translator(own.model, own.vocabulary), 6, PAIRS), "parts of your own"),
    ]:
        with pytest.raises(mt.InputError, match=text):
            experiments.prune_heads(*arguments)
