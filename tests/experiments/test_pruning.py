"""Magnitude pruning, the lottery ticket, and saving what was pruned."""

from types import SimpleNamespace

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import experiments
from minitransformer.cli.main import main
from minitransformer.data import Vocabulary
from minitransformer.experiments.magnitude import matrices, matrices_by_kind
from minitransformer.experiments.tickets import Masked
from minitransformer.models import build_model
from minitransformer.training.shards import Shard
from minitransformer.training.step import train_step
from minitransformer.training.trainer import Trainer
from tests.gpu import stand_in
from tests.helpers import SMALL, small

ATTENTION = {"all", "embedding", "query", "key", "value", "output"}


@pytest.fixture(scope="module")
def short(pairs_file, tmp_path_factory):
    options = small(dropout=0.1, average=0.8, weight_decay=0.01)
    return mt.train(pairs_file, out=tmp_path_factory.mktemp("runs") / "short", steps=10, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.mark.parametrize(
    "settings, others",
    [
        ({"feed_forward": 8, "attention": "additive"}, {"feed_forward"}),
        ({"architecture": "recurrent"}, {"gru", "bridge"}),
        ({"architecture": "convolutional", "positions": "learned"}, {"convolution", "positions"}),
    ],
)
def test_each_kind_loses_its_smallest_weights_and_nothing_else_changes(settings, others):
    config = mt.Config(vocab_size=259, width=8, encoder_layers=1, decoder_layers=1, **settings)
    whole = mt.Translator(build_model(config), Vocabulary())
    before, kinds = whole.model.state_dict(), matrices_by_kind(whole.model)
    assert set(kinds) == ATTENTION | others
    assert set(kinds["all"]) == {n for n, x in before.items() if x.ndim > 1 and "score" not in n}
    for kind, names in kinds.items():
        for name, x in experiments.prune_weights(whole, 0.25, kind).model.state_dict().items():
            large = np.abs(before[name]) > np.quantile(np.abs(before[name]), 0.75)
            assert np.array_equal(x, before[name] * large if name in names else before[name])


def test_the_weight_curve_starts_whole_and_counts_what_remains(trained):
    curve = experiments.weight_curve(trained, 6, beam=1, keep=[0, 0.5], kinds=["value", "all"])
    whole, half, none = curve.rows[:3]
    assert [row["keep"] for row in curve.rows] == [1, 0.5, 0] * 2
    assert experiments.quality(trained, 6, beam=1).items() <= whole.items()
    assert whole["parameters"] - half["parameters"] == 3 * 32 * 32 // 2
    assert none["loss"] > whole["loss"] and none["exact"] == 0 < whole["exact"]


@pytest.mark.parametrize(
    "arguments, text",
    [((20,), "share from 0 to 1"), ((0.5, "querry"), "mean 'query'"), ((0.5, []), "must name")],
)
def test_a_wrong_share_or_kind_is_refused(trained, arguments, text):
    with pytest.raises(mt.InputError, match=text):
        experiments.prune_weights(trained, *arguments)


def test_the_gradient_of_a_pruned_weight_does_not_count_in_clipping():
    model = mt.nn.Module()
    model.weight = weight = mt.nn.Parameter(np.array([1.0, 0.0]))
    task = SimpleNamespace(loss=lambda model, batch: (model.weight * [2.0, 100.0]).sum())
    with Masked(1) as workers:
        workers.masks, shard = (
            {weight: np.array([True, False])},
            Shard(SimpleNamespace(tokens=1), (0,)),
        )
        train_step(model, task, [shard], mt.optim.SGD([weight], lr=0.5), 1.0, workers)
    assert weight.data.tolist() == [pytest.approx(0.5, abs=1e-5), 0]


def test_with_nothing_pruned_the_ticket_is_the_original_run(short):
    again = experiments.retrain(experiments.prune_weights(short, 1), rewind=0.3).model.state_dict()
    assert all(np.array_equal(x, again[name]) for name, x in short.model.state_dict().items())


@pytest.mark.parametrize("fresh", [False, True])
def test_retraining_starts_where_it_should_and_holds_pruned_weights_at_zero(
    short, pairs_file, tmp_path, monkeypatch, fresh
):
    options = small(dropout=0.1, weight_decay=0.01) | {"steps": 10, "stop_after": 4}
    early = mt.train(pairs_file, out=tmp_path, **options).model.state_dict()
    pruned, seen, update = experiments.prune_weights(short, 0.3), [], Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda t: seen.append(t.model.state_dict()) or update(t))
    seen.append(experiments.retrain(pruned, 0.4, fresh).model.state_dict())
    masked = seen if fresh else seen[4:]
    assert len(seen) == 11
    for name in matrices(short.model):
        mask = pruned.model.state_dict()[name] != 0
        assert all(np.array_equal(weights[name] != 0, mask) for weights in masked)
        assert (masked[0][name] != masked[-1][name])[mask].all()
        if fresh:
            assert np.corrcoef(masked[0][name][mask], early[name][mask])[0, 1] < 0.3
        else:
            assert np.array_equal(masked[0][name], early[name] * mask)


def test_the_lottery_prunes_each_ticket_further_and_compares_equal_sizes(short):
    rows = experiments.lottery_curve(short, 2, beam=1, keep=[0.2, 0.5]).rows
    assert [row["weights"] for row in rows] == ["rewound", "fresh", "pruned"] * 3
    assert len({(row["keep"], row["parameters"]) for row in rows}) == 3
    ticket = short
    for keep in (0.5, 0.2):
        ticket = experiments.retrain(experiments.prune_weights(ticket, keep))
    assert experiments.quality(ticket, 2, beam=1).items() <= rows[6].items()


def test_retraining_needs_a_whole_finished_run(short, pairs_file, tmp_path):
    paused = mt.train(pairs_file, out=tmp_path / "paused", steps=4, stop_after=1, **SMALL)
    for subject, text in [
        (paused, "not finished"),
        (experiments.prune_heads(short, 5), "heads removed"),
        (experiments.prune_weights(short, 0.5).save(tmp_path / "saved"), "original run"),
    ]:
        with pytest.raises(mt.InputError, match=text):
            experiments.retrain(subject)


def test_a_pruned_model_is_a_run_that_the_commands_open(trained, tmp_path, capsys):
    before, out = contents(trained.path), str(tmp_path / "small")
    pruned = experiments.prune_weights(experiments.prune_heads(trained, 4), 0.8)
    saved = contents(pruned.save(out).path)
    weights = mt.load(out, "cpu").model.state_dict()
    assert all(np.array_equal(x, weights[name]) for name, x in pruned.model.state_dict().items())
    assert len(saved["model.safetensors"]) < len(before["model.safetensors"])

    (tmp_path / "in.txt").write_text("one two\n")
    assert main(["translate", out, "-i", str(tmp_path / "in.txt")]) == 0
    assert capsys.readouterr().out == pruned.translate(["one two"])[0] + "\n"
    assert main(["evaluate", out]) == 0
    assert main(["attention", out, "one two", "--out", str(tmp_path / "maps.html")]) == 0
    assert main(["train", "--resume", out]) == 2
    assert "pruned copy, and cannot be trained further" in capsys.readouterr().err
    assert (contents(trained.path), contents(tmp_path / "small")) == (before, saved)


def test_saving_replaces_only_a_pruned_model_and_only_when_asked(trained, run_copy, tmp_path):
    pruned, before = experiments.prune_weights(trained, 0.5), contents(run_copy)
    pruned.save(tmp_path / "small")
    pruned.save(tmp_path / "small", overwrite=True)
    for out, overwrite in [(tmp_path / "small", False), (run_copy, True), (trained.path, True)]:
        with pytest.raises(mt.InputError, match="new folder"):
            pruned.save(out, overwrite)
    assert contents(run_copy) == before


@pytest.mark.slow
def test_pruning_stays_on_the_gpu(short):
    expected = experiments.head_scores(short)
    with stand_in.installed(), mt.cuda.plain():
        run = mt.load(short.path, "cuda")
        for name, scores in experiments.head_scores(run).items():
            np.testing.assert_allclose(scores, expected[name], rtol=1e-3)
        ticket = experiments.retrain(experiments.prune_weights(run, 0.5))
        assert (ticket.model.state_dict()["embedding.weight"] != 0).mean() == 0.5
        for result in (ticket, experiments.prune_heads(run, 5)):
            assert mt.array_module(result.model.embedding.weight.data) is not np
