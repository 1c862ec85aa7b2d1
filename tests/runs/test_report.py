"""What report.html says in words about a run's results."""

import math
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.nn import functional as F
from minitransformer.runs import RunFolder
from minitransformer.runs.report import write_report
from minitransformer.runs.results import final_results, lowest_smoothed_loss, notes_on_results
from tests.pretrained.helpers import needs_the_extra

HERE = Path(__file__).parent


def results_in(path):
    page = (path / "report.html").read_text("utf-8")
    return dict(re.findall(r'<dt>([^<]*)</dt><dd class="value">([^<]*)', page))


def log(steps=100, **validation):
    rows = [{"step": step, "loss": 1 + 1 / step} for step in range(1, steps + 1)]
    return [*rows[:-1], rows[-1] | validation]


@pytest.fixture
def record(trained):
    def with_settings(**settings):
        own = RunFolder(trained.path).read_record()
        plain = {"label_smoothing": 0.0, "dropout": 0.0, "average": 0.0}
        return replace(own, steps=100, config=replace(own.config, **plain | settings))

    return with_settings


@pytest.mark.parametrize("name", ["trained", "lm"])
def test_the_last_numbers_of_the_log_are_given_as_text(name, request):
    run = request.getfixturevalue(name)
    shown, last = results_in(run.path), run.log[-1]
    assert float(shown.pop("Training loss")) == pytest.approx(last["loss"], abs=0.3)
    if name == "trained":
        scores = run.evaluate(beam=1)
        expected = [f"{scores.bleu:.1f}", f"{scores.chrf:.1f}", f"{scores.exact:.1%}"]
        assert [shown.pop(x) for x in ("BLEU", "chrF", "Exact match")] == expected
    assert shown == {
        "Validation loss": f"{last['valid_loss']:.3f}",
        "Validation accuracy": f"{last['valid_accuracy']:.1%}",
        "Validation perplexity": f"{math.exp(last['valid_loss']):,.2f}",
    }
    page = (run.path / "report.html").read_text("utf-8")
    assert ("on the held-out text" in page) == (name == "lm") == (">BLEU<" not in page)


@pytest.mark.parametrize(
    "settings, named",
    [
        ({"label_smoothing": 0.1}, ["Label smoothing (0.1)"]),
        ({"dropout": 0.3}, ["Dropout (0.3)"]),
        ({"dropout": 0.3, "consistency": 5.0}, ["Dropout (0.3)", "The consistency term (5)"]),
        ({"label_smoothing": 0.2, "consistency": 5.0}, ["Label smoothing (0.2)"]),
        ({}, []),
    ],
)
def test_a_higher_training_loss_is_explained_by_the_runs_own_settings(record, settings, named):
    said = " ".join(notes_on_results(record(**settings), log(valid_loss=0.1)))
    assert "is above" in said and re.findall(r"[A-Z][a-z ]+ \([\d.]+\)", said) == named
    for loss in (2.0, math.nan):
        said = " ".join(notes_on_results(record(**settings), log(valid_loss=loss)))
        assert "is above" not in said


def test_the_lowest_smoothed_loss_is_that_of_a_perfect_prediction():
    logits = mt.Tensor(np.log(0.1 / 662 + 0.9 * np.eye(662)[:1]))
    loss = F.cross_entropy(logits, np.array([0]), label_smoothing=0.1)
    assert lowest_smoothed_loss(0.1, 662) == pytest.approx(loss.item(), rel=1e-5)


def test_a_paused_run_shows_only_what_it_has_measured(record):
    assert final_results(record(), []) == notes_on_results(record(), []) == []
    (result,) = final_results(record(), log(3))
    assert result == ("Training loss", "1.333", "Per token, at the last step")
    assert "not been validated" in notes_on_results(record(), log(3))[0]
    training, validation, _ = final_results(record(), log(25, valid_loss=1e4) + log(60)[25:])
    assert training[2].endswith("the last 2 steps") and validation[2].endswith("at step 25")


@pytest.mark.parametrize("average, steps, is_said", [(0.1, 100, 1), (0.1, 50, 0), (0.0, 100, 0)])
def test_it_says_when_the_saved_model_is_not_the_validated_one(record, average, steps, is_said):
    said = " ".join(notes_on_results(record(average=average), log(steps, valid_loss=2.0)))
    assert ("averages the weights of the last 10%" in said) == is_said


@pytest.mark.parametrize("name", ["format1/run", "format2/bpe", "format3/whole"])
def test_a_run_of_an_earlier_release_gets_its_results(name, tmp_path):
    if name.startswith("format3"):
        needs_the_extra()
    path = shutil.copytree(HERE / name, tmp_path / "run")
    write_report(RunFolder(path), mt.load(path, "cpu").model, None, "cpu")
    assert "Training loss" in results_in(path)
