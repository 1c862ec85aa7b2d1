import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.data import Vocabulary
from minitransformer.tasks.translation import score
from tests.helpers import random_model


def test_it_has_learnt_to_translate(trained):
    assert trained.translate(["twelve five", "", "  ", "one"]) == ["zwölf fünf", "", "", "eins"]


@pytest.mark.parametrize("beam", [1, 4])
def test_a_translation_depends_on_neither_its_neighbours_nor_the_cache(beam):
    # An untrained model runs on to the length limit, so that has to be the sentence's own as well.
    vocabulary = Vocabulary.learn(["a a b b c c"], 300)
    translator = mt.Translator(random_model(vocab_size=len(vocabulary)), vocabulary)
    (alone,) = translator.translate(["a b c"], beam)
    assert alone and translator.translate(["c " * 20, "a b c"], beam)[1] == alone
    assert translator.translate(["a b c"], beam, cache=False) == [alone]
    assert translator.model.training  # left as it was


def test_threads_keep_the_order(trained):
    sentences = ["one two ten", "five", "ten twelve"] * 300
    on_two = mt.load(trained.path, "cpu", threads=2).translate(sentences)
    assert on_two == trained.translate(sentences[:3]) * 300


def test_an_overlong_sentence_is_cut_with_a_warning(trained):
    with pytest.warns(UserWarning, match="first 256 of the 300 tokens.*--max-length"):
        assert len(trained.translate(["one " * 300], beam=1)) == 1


@pytest.mark.parametrize(
    ("sentences", "options", "message"),
    [
        ("one", {}, "list of sentences"),
        ([None], {}, "must be a string"),
        (["one"], {"beam": 0}, "--beam must be"),
        (["one"], {"beam": 10**9}, "--max-beam"),
        (["one"], {"alpha": -1}, "--alpha must be"),
    ],
)
def test_bad_arguments_are_named(trained, sentences, options, message):
    with pytest.raises(mt.InputError, match=message):
        trained.translate(sentences, **options)


def test_attention_maps_are_distributions_with_gradients(trained):
    maps = trained.attention("one two ten", target="eins zwei")
    shapes = {"encoder": (2, 4, 4), "decoder": (2, 3, 3), "cross": (2, 3, 4)}
    assert maps.target[-1] == "</s>" and maps.decoder_input[0] == "<s>"
    for kind, shape in shapes.items():
        (weights,), (gradient,) = maps.weights[kind], maps.gradients[kind]
        assert weights.shape == gradient.shape == shape and np.abs(gradient).max() > 0
        np.testing.assert_allclose(weights.sum(axis=-1), 1, rtol=1e-5)
    assert not np.triu(maps.weights["decoder"][0], 1).any()


def test_attention_maps_survive_a_users_attention_op(trained):
    ours = trained.attention("one two")
    with mt.override(ops.Attention, type("Mine", (ops.Attention,), {})):
        theirs = trained.attention("one two")
    np.testing.assert_allclose(theirs.weights["cross"], ours.weights["cross"], atol=1e-5)
    assert theirs.gradients is None  # the loss goes through their op, not through these weights


def test_bleu_is_scored_on_whole_words():
    scores = score(["we saw the old lighthouses"], ["we saw the old lighthouse"])
    assert (round(scores.bleu, 2), scores.exact, scores.sentences) == (66.87, 0, 1)
    assert "tok:13a" in scores.signature and "case:mixed" in scores.signature


@pytest.mark.parametrize(
    ("text", "tokenized", "tokenizer"),
    [
        ("我今天想喝茶", False, "zh"),
        ("今日はお茶が飲みたい", False, "char"),
        ("a b c d .", True, "none"),
    ],
)
def test_the_tokeniser_fits_the_language_and_is_named(text, tokenized, tokenizer):
    scores = score([text], [text], tokenized)
    assert scores.bleu == pytest.approx(100) and f"tok:{tokenizer}|" in scores.signature


def test_a_word_list_is_pointed_to_chrf():
    scores = score(["Hund", "Katze"], ["Hund", "Katze"])
    assert (scores.bleu, scores.chrf) == (0, 100) and str(scores).endswith("Go by chrF.")
    assert not score(["Es ist kalt hier"], ["Es ist kalt hier"]).note


@pytest.mark.filterwarnings("error")
def test_all_the_references_of_a_source_count(trained, monkeypatch):
    pairs = [
        ("a", "Der Hund ist sehr groß."),
        ("a", "Was für ein riesiges Tier!"),
        ("b", "Es ist kalt hier."),
    ]
    monkeypatch.setattr(trained, "translate", lambda sources, *_: [dict(pairs)[x] for x in sources])
    scores = trained.score(pairs)
    assert (round(scores.bleu, 6), scores.chrf, scores.exact, scores.sentences) == (100, 100, 1, 3)
