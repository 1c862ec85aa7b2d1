"""`retrain` goes back to the run's own early weights, wherever it was trained and is retrained."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import cuda, experiments
from minitransformer.experiments import replay
from minitransformer.experiments.tickets import Masked
from minitransformer.training import gpu
from minitransformer.training.trainer import Trainer
from tests.gpu import stand_in
from tests.helpers import small

OPTIONS = small(dropout=0.1, adam_eps=1e-4) | {"steps": 5}  # Adam must not magnify rounding


@pytest.fixture(autouse=True)
def a_gpu():
    with stand_in.installed(), cuda.plain():
        yield


def rewound(run, monkeypatch, rewind):
    """The weights at the moment when the masks are put on."""
    seen, trainers, update = [], [], Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda self: trainers.append(self) or update(self))
    monkeypatch.setattr(
        Masked, "zero_pruned", lambda _: seen.append(trainers[0].model.state_dict())
    )
    experiments.retrain(run, rewind)
    return seen[0]


@pytest.mark.parametrize("retrained_on", ["cpu", "cuda"])
@pytest.mark.parametrize("route", ["cpu cpu", "cuda cuda", "cpu cuda", "cuda cpu", "cuda joined"])
def test_the_early_weights_are_the_runs_own(pairs_file, tmp_path, monkeypatch, route, retrained_on):
    first, second = route.replace("joined", "cuda").split()
    mt.train(pairs_file, out=tmp_path, stop_after=2, **OPTIONS | {"device": first})
    with monkeypatch.context() as patch:
        if "joined" in route:  # as a GPU does where it may use the kernels
            plain = gpu.joined
            patch.setattr(gpu, "joined", lambda shards, _: plain(shards, 4096))
        early = mt.train(resume=tmp_path, stop_after=2, device=second).model.state_dict()
        mt.train(resume=tmp_path, device=second)
    for name, x in rewound(mt.load(tmp_path, retrained_on), monkeypatch, 0.8).items():
        np.testing.assert_allclose(x, early[name], atol=1e-5, err_msg=name)


def test_masks_that_come_a_little_nearer_by_chance_are_not_taken(pairs_file, tmp_path, monkeypatch):
    early = mt.train(pairs_file, out=tmp_path, stop_after=2, **OPTIONS).model.state_dict()
    run = mt.train(resume=tmp_path, device="cpu", quiet=True)
    misfits = iter([1e-5, 3e-3, 1e-3, 2e-4, 1e-3, 1e-4])  # of each way, at two steps
    monkeypatch.setattr(replay, "_misfit", lambda *_: next(misfits))
    assert all(np.array_equal(x, early[k]) for k, x in rewound(run, monkeypatch, 0.4).items())


@pytest.mark.parametrize("rewind", [0.4, 0.6])
@pytest.mark.parametrize("fault", ["another loss", "no row"])
def test_steps_that_the_log_does_not_bear_out_are_told_of(pairs_file, tmp_path, fault, rewind):
    rows = mt.train(pairs_file, out=tmp_path, **OPTIONS).log
    rows[2:3] = [] if fault == "no row" else [rows[2] | {"loss": 2 * rows[2]["loss"]}]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    refusal = pytest.raises(mt.InputError, match="Step 3 .* rewind=2/5")
    if fault == "no row":
        refusal = pytest.warns(UserWarning, match="lacks step 3")
    with refusal if rewind > 0.4 else nullcontext():
        assert experiments.retrain(mt.load(tmp_path, "cpu"), rewind).how.endswith(
            f"from step {round(5 * rewind)}"
        )
