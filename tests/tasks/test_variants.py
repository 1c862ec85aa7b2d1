"""Each variant from end to end: train, resume, load, translate and draw."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.cli.main import main
from minitransformer.models import build_model
from minitransformer.symbols import END
from tests.helpers import SETTINGS, SMALL, same_weights
from tests.models.variants import SINGLE, settings_of


@pytest.mark.slow
@pytest.mark.parametrize("variant", SINGLE)
def test_a_variant_resumes_loads_translates_and_reports(variant, pairs_file, tmp_path):
    options = SMALL | {"steps": 6, "set": settings_of(variant, **SETTINGS, dropout=0.1)}
    whole = mt.train(pairs_file, out=tmp_path / "whole", **options)
    mt.train(pairs_file, out=tmp_path / "parts", stop_after=2, **options)
    mt.train(resume=tmp_path / "parts", device="cpu", threads=1, quiet=True)
    assert same_weights(tmp_path / "whole", tmp_path / "parts")

    loaded, sentences = mt.load(whole.path, "cpu", threads=1), ["one two", "ten five twelve"]
    for beam in (1, 3):
        assert loaded.translate(sentences, beam) == whole.translate(sentences, beam, cache=False)
    report = (whole.path / "report.html").read_text("utf-8")
    assert "attention-data" in report
    assert ("<dt>feed_forward</dt>" in report) == ("architecture" not in variant)


@pytest.mark.slow
@pytest.mark.parametrize("variant", [v.replace("rotary", "none") for v in SINGLE])
def test_a_variant_learns_word_order_unless_it_has_no_positions(variant, pairs_file, tmp_path):
    options = SMALL | {"steps": 300, "set": settings_of(variant, **SETTINGS)}
    exact = mt.train(pairs_file, out=tmp_path / "run", **options).evaluate(beam=1).exact
    print(f"{variant}: {exact:.0%} of the held-out pairs")
    assert exact < 0.6 if variant == "positions=none" else exact >= 0.9


@pytest.mark.slow
def test_rotary_positions_learn_to_reverse(tmp_path):
    """The few pairs of the test above are not enough for them: they get about two in three."""
    options = SMALL | {"steps": 400, "set": {"positions": "rotary"}}
    exact = mt.train("reverse", out=tmp_path, **options).evaluate(split="valid", beam=1).exact
    print(f"{exact:.1%} of the held-out pairs")
    assert exact >= 0.9


def untrained(trained, variant, **settings):
    sizes = SETTINGS | {"vocab_size": len(trained.vocabulary)} | settings
    with mt.seeded(0):
        model = build_model(mt.Config().with_settings(settings_of(variant, **sizes)))
    return mt.Translator(model, trained.vocabulary, threads=1)


@pytest.mark.parametrize(
    ("variant", "heads"),
    [
        ("architecture=recurrent", {"cross": [1]}),
        ("architecture=convolutional", {"cross": [2, 2]}),
        ("attention=signed", {"encoder": [2], "decoder": [2, 2], "cross": [2, 2]}),
    ],
)
def test_maps_come_for_the_blocks_that_a_model_has(trained, variant, heads):
    maps = untrained(trained, variant, decoder_layers=2).attention("one two ten", "eins zwei")
    for arrays in (maps.weights, maps.gradients):
        assert {kind: [len(layer) for layer in arrays[kind]] for kind in arrays} == heads
    total = 0.5 if "signed" in variant else 1  # 1 - λ
    np.testing.assert_allclose(maps.weights["cross"][0].sum(axis=-1), total, atol=1e-5)


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("architecture", ["transformer", "convolutional"])
def test_search_stays_inside_a_learned_table_and_says_so(trained, architecture, cache):
    translator = untrained(trained, f"architecture={architecture} positions=learned max_length=3")
    logits = translator.model.logits
    never_end = -1e4 * (np.arange(len(trained.vocabulary)) == END)
    translator.model.logits = lambda states: logits(states) + never_end
    with pytest.warns(UserWarning) as warned:
        translator.translate(["one two one two one two"], beam=2, cache=cache)
        assert len(translator.attention("one two one").target) == 3 + 1  # with END
    first, second, _ = (str(warning.message) for warning in warned)
    assert "Only the first 3" in first and "--max-length" not in first
    assert "cut short" in second and "learned positions for 3 tokens" in second


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A translation was cut short")
def test_max_length_cannot_be_raised_past_a_learned_table(pairs_file, tmp_path, capsys):
    settings = SETTINGS | {"positions": "learned", "max_length": 20}
    run = mt.train(pairs_file, out=tmp_path / "run", steps=2, **SMALL | {"set": settings})
    run.max_length = 20
    assert main(["evaluate", str(run.path), "--device", "cpu", "--max-length", "21"]) == 2
    assert "learned positions for 20 tokens" in capsys.readouterr().err
