"""A training step on the GPU: the CPU's numbers, no wait, and far fewer launches."""

import numpy as np
import pytest

import minitransformer as mt
from benchmarks.gpu_counts import count_step
from benchmarks.training import prepare
from minitransformer import cuda, nn, ops, optim
from minitransformer.autograd import Watcher, dispatch, watch
from minitransformer.backend import to_host
from minitransformer.cuda import masks
from minitransformer.data.batches import Batch
from minitransformer.parallel import Workers
from minitransformer.progress import showing_progress
from minitransformer.tasks.translation.task import Translation
from minitransformer.training import PRESETS
from minitransformer.training.gpu import GpuTrainer, joined, most_joined
from minitransformer.training.shards import Shard
from minitransformer.training.trainer import DivergedError, Trainer
from tests.gpu.helpers import assert_close, new_model, random_batches, small_config
from tests.gpu.stand_in import device, installed
from tests.helpers import needs_multi30k


def new_trainer(where, **settings):
    config, kind = small_config(**settings), GpuTrainer if where == "cuda" else Trainer
    task = Translation(random_batches(config), config.label_smoothing)
    return kind(new_model(config, where), task, config, 10, Workers())


def history(trainer, steps=3):
    """All that a few steps leave behind, on the host."""
    updates = [trainer.update() for _ in range(steps)]
    measures = np.array([[float(update.loss), float(update.grad_norm)] for update in updates])
    return {"measures": measures, **trainer.model.state_dict(), **trainer.optimizer.state_dict()}


def assert_same(found, wanted):
    assert found.keys() == wanted.keys()
    for name in wanted:
        assert_close(found[name], wanted[name], 5e-5)


class Names(Watcher):
    def __init__(self):
        self.seen = set()

    def after_forward(self, op, inputs, options, output):
        self.seen.add(type(op).__name__)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"norm": "pre", "clip": 0.5, "weight_decay": 0.3, "shards": 2},
        {"optimizer": "sgd"},
        {"optimizer": "muon", "positions": "rotary", "clip": 0.5, "weight_decay": 0.3},
        {"optimizer": "muon"},
    ],
    ids=str,
)
def test_steps_match_the_cpu(each_path, settings):
    assert_same(history(new_trainer("cuda", **settings)), history(new_trainer("cpu", **settings)))


def test_steps_with_dropout_match_a_cpu_that_has_the_same_masks(kernels, monkeypatch):
    trainer = new_trainer("cuda", dropout=0.3)
    trainer.joined_tokens = 0
    found = history(trainer)
    monkeypatch.setattr(
        dispatch, "dropout_mask", lambda x, p: masks.hashed_mask(x, p, masks.mask_key())
    )
    assert_same(found, history(new_trainer("cpu", dropout=0.3)))


def test_a_step_runs_on_the_kernels_unless_it_is_told_not_to(kernels):
    with watch(names := Names()):
        trainer = new_trainer("cuda", dropout=0.1)
        trainer.update()
    ours = {"Attention", "Embedding", "LayerNorm", "LinearCrossEntropy", "ResidualDropout"}
    assert trainer.flat and {f"Fused{name}" for name in ours} <= names.seen
    with cuda.plain(), watch(names := Names()):
        trainer = new_trainer("cuda", dropout=0.1)
        trainer.update()
    assert not trainer.flat and ours <= names.seen


def test_a_students_op_wins_over_a_kernel_and_reaches_inside_one(kernels):
    class MyNorm(ops.LayerNorm):
        pass

    class MySoftmax(ops.Softmax):
        pass

    with mt.override(ops.LayerNorm, MyNorm), mt.override(ops.Softmax, MySoftmax):  # noqa: SIM117
        with watch(names := Names()):
            found = history(new_trainer("cuda"))
    assert {"MyNorm", "MySoftmax"} <= names.seen
    assert {name for name in names.seen if "Fused" in name} == {"FusedEmbedding"}
    assert_same(found, history(new_trainer("cpu")))


def test_a_students_adam_takes_every_step(kernels):
    class Still(optim.Adam):
        def update(self, weight, grad, state):
            return weight

    with mt.override(optim.Adam, Still):
        trainer = new_trainer("cuda")
    before = trainer.model.state_dict()
    trainer.update()
    assert_same(trainer.model.state_dict(), before)


def test_a_parameter_without_a_gradient_is_left_alone(kernels):
    class WithSpare(nn.FeedForward):
        def __init__(self, width, hidden):
            super().__init__(width, hidden)
            self.spare = nn.Parameter(np.ones((2, 2), np.float32))

    with mt.override(nn.FeedForward, WithSpare):
        ours, theirs = (new_trainer(where, weight_decay=1.0) for where in ("cuda", "cpu"))
    assert_same(history(ours), history(theirs))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_weights_and_averages_loaded_between_steps_are_used(kernels, optimizer):
    ours, theirs = (new_trainer(where, optimizer=optimizer) for where in ("cuda", "cpu"))
    ours.update()
    history(theirs, steps=2)
    ours.model.load_state_dict(theirs.model.state_dict())
    ours.optimizer.load_state_dict(theirs.optimizer.state_dict())
    ours.step = theirs.step
    assert_same(history(ours), history(theirs))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_no_update_follows_one_that_is_not_finite(kernels, monkeypatch, optimizer):
    trainer, twin = (new_trainer("cuda", optimizer=optimizer) for _ in range(2))
    poisoned, loss = trainer._shards_of(3)[0].batch.source, trainer.model.loss

    def poisoned_loss(source, *rest):
        return loss(source, *rest) * (np.inf if np.array_equal(source, poisoned) else 1)

    monkeypatch.setattr(trainer.model, "loss", poisoned_loss)
    monkeypatch.setattr("minitransformer.training.gpu.BURST_SECONDS", 600)
    reported = []
    with pytest.raises(DivergedError, match="before step 3.*Multiply.forward produced inf"):
        for update in trainer.updates(last_step=5):
            reported.append(update.step)
    assert reported == [1, 2] and trainer.step == 5
    history(twin, steps=2)
    assert_same(trainer.model.state_dict(), twin.model.state_dict())


def test_a_burst_of_steps_waits_once(compiler, stand_in, monkeypatch):
    monkeypatch.setattr("minitransformer.training.gpu.BURST_SECONDS", 600)
    trainer = new_trainer("cuda", dropout=0.1, clip=1.0, average=0.9)
    trainer.update()  # the self-checks wait
    with device.counting() as counts:
        updates = list(trainer.updates(last_step=5))
    assert counts.waits == 1 and [update.step for update in updates] == [2, 3, 4, 5]
    assert all(type(update.loss) is float for update in updates)


@pytest.mark.parametrize("dropout", [0.3, pytest.param(0.0, marks=pytest.mark.slow)])
def test_a_step_of_tiny_has_no_wait_and_at_most_half_the_work_of_the_plain_path(compiler, dropout):
    config = PRESETS["tiny"].config.with_settings({"dropout": dropout, "vocab_size": 50})
    plain, fused = (count_step(config, fused, joins=False) for fused in (False, True))
    assert fused.waits == 0 and plain.launches == 0 < fused.launches
    assert fused.calls + fused.launches <= plain.calls / 2


@pytest.mark.parametrize("preset", ["tiny", "modern"])
def test_a_joined_step_makes_at_most_700_calls_and_launches(compiler, preset):
    counts = count_step(PRESETS[preset].config.with_settings({"vocab_size": 50}), fused=True)
    assert counts.waits == 0 and counts.calls + counts.launches <= 700


def test_shards_are_joined_up_to_a_limit_that_counts_padding():
    def shard(rows, length):
        return Shard(Batch(np.full((rows, length), 5), np.full((rows, 3), 6)), (rows,))

    shards = [shard(4, 2), shard(1, 6), shard(2, 3)]
    first, second = joined(shards, most_tokens=30)
    assert first.key == (4,) and second is shards[2]
    assert first.batch.source.tolist() == [[5, 5, 0, 0, 0, 0]] * 4 + [[5] * 6]
    assert [len(s.batch.source) for s in joined(shards, most_tokens=29)] == [4, 3]


def test_a_large_model_or_a_small_gpu_joins_less(compiler, stand_in, monkeypatch):
    def joined_tokens(parameters, gigabytes):
        monkeypatch.setattr("minitransformer.training.gpu.size_of", lambda model: parameters)
        monkeypatch.setattr(stand_in.cuda.runtime, "memGetInfo", lambda: (0, gigabytes * 2**30))
        return new_trainer("cuda", batch_tokens=4096).joined_tokens

    assert joined_tokens(2_600_000, 4) == 3846 and joined_tokens(2_600_000, 8) == 32_768
    assert joined_tokens(50_000_000, 80) == 2000


@needs_multi30k
@pytest.mark.slow
def test_the_real_batches_of_tiny_are_joined():
    config, batches = prepare("tiny")
    most = most_joined(mt.Transformer(config), config, on_large_gpu=True)
    steps = [[Shard(batches[n + i], ()) for i in (0, 1)] for n in range(0, 600, 2)]
    assert np.mean([len(joined(shards, most)) == 1 for shards in steps]) > 0.95


def test_a_line_says_that_kernels_are_compiling(compiler, capsys):
    for shown in (True, False):
        with installed(fresh=True), showing_progress(shown):
            new_trainer("cuda").update()
        assert capsys.readouterr().err.count("Compiling") == shown


def test_the_gradient_checker_takes_gpu_arrays_and_never_uses_tf32(stand_in):
    device.compute_capability, device.compute_type = "90", 7
    random = np.random.default_rng(0)
    x, weight = (stand_in.asarray(random.standard_normal((3, 4)), np.float32) for _ in range(2))
    with mt.seeded(0):
        layer = nn.Linear(4, 2).to("cuda")
    before = to_host(layer.weight.data)
    with device.counting() as counts:
        mt.gradcheck(ops.Linear, x, weight)
        mt.gradcheck(layer, x)
    assert counts.calls <= 4  # at most a copy of each array: every product ran on the host
    np.testing.assert_array_equal(layer.weight.data.get(), before)
