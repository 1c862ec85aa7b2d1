from dataclasses import replace

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.data.batches import Batch, Batches
from minitransformer.parallel import Threads, Workers
from minitransformer.tasks.translation.task import Translation
from minitransformer.training import PRESETS
from minitransformer.training.shards import cut_into_shards, default_shards
from minitransformer.training.trainer import Trainer, learning_rate
from tests.helpers import random_model

random = np.random.default_rng(0)
EXAMPLES = [
    ([*random.integers(3, 11, s), 2], [1, *random.integers(3, 11, t), 2])
    for s, t in random.integers(1, 9, (24, 2))
]


def make_trainer(workers=None, steps=10, **settings):
    model = random_model(**{"batch_tokens": 60, "accumulate": 1, "warmup": 0} | settings)
    batches = Batches(EXAMPLES, model.config.batch_tokens)
    task = Translation(batches, model.config.label_smoothing, None, model.config.consistency)
    return Trainer(model, task, model.config, steps, workers or Workers())


@pytest.mark.parametrize(("shards", "accumulate"), [(1, 1), (3, 1), (1, 3), (2, 2)])
def test_shards_and_accumulation_give_the_gradient_of_one_big_batch(shards, accumulate):
    trainer = make_trainer(shards=shards, accumulate=accumulate, optimizer="sgd", beta1=0, lr=1.0)
    batches = [trainer.task.batch(i) for i in range(accumulate)]
    whole = Batch.of([row for batch in batches for row in zip(*batch, strict=True)])
    reference = random_model()
    loss = reference.loss(*whole, 0.1) / whole.tokens
    loss.backward()

    update = trainer.update()
    assert update.tokens == whole.tokens and update.loss == pytest.approx(loss.item(), abs=1e-12)
    for after, before in zip(trainer.model.parameters(), reference.parameters(), strict=True):
        np.testing.assert_allclose(before.data - after.data, before.grad, atol=1e-12)


def test_the_number_of_threads_changes_no_bit():
    weights = []
    for threads in (1, 3):
        with Threads(threads) as workers:
            trainer = make_trainer(workers, shards=4, accumulate=2, dropout=0.2)
            trainer.update(), trainer.update()
        weights.append(np.concatenate([p.data.ravel() for p in trainer.model.parameters()]))
    assert np.array_equal(*weights)


def test_each_shard_has_a_random_key_of_its_own():
    trainer = make_trainer(shards=3)
    batches = [trainer.task.batch(0), trainer.task.batch(1)]
    keys = [s.key for step in (1, 2) for s in cut_into_shards(batches, trainer.config, 7, step)]
    assert len(set(keys)) == len(keys) > 4


def test_clipping_limits_the_step():
    trainer = make_trainer(optimizer="sgd", beta1=0, lr=1.0, clip=0.01)
    before = [p.data for p in trainer.model.parameters()]
    assert trainer.update().grad_norm > 0.1
    moved = [
        (p.data - old).ravel() for p, old in zip(trainer.model.parameters(), before, strict=True)
    ]
    assert np.linalg.norm(np.concatenate(moved)) == pytest.approx(0.01)


def test_a_frozen_parameter_stays_as_it_is():
    trainer = make_trainer()
    frozen, free = trainer.model.parameters()[:2]
    frozen.requires_grad = False
    before = frozen.data.copy(), free.data.copy()
    trainer.update()
    assert np.array_equal(frozen.data, before[0]) and not np.array_equal(free.data, before[1])


def test_the_average_is_the_mean_of_the_last_weights():
    trainer, history = make_trainer(average=0.3), []
    for _ in range(10):
        trainer.update()
        history.append(trainer.model.state_dict())
    for name, weights in history[0].items():
        mean = np.mean([state[name] for state in history[-3:]], axis=0)
        np.testing.assert_allclose(trainer.average.state_dict()[name], mean, atol=1e-12)
        assert not np.array_equal(mean, weights)


def test_a_warm_up_below_one_is_a_share_of_the_steps():
    config = mt.Config(schedule="linear", warmup=0.1, lr=2.0)
    rates = [learning_rate(config, step, steps=100) for step in range(1, 101)]
    assert (rates[0], rates[9], max(rates)) == (0.2, 2.0, 2.0) and 0 < rates[-1] < 0.03


def test_default_shards_keep_threads_busy_but_are_never_tiny():
    tiny = PRESETS["tiny"].config
    assert all(default_shards(tiny, n) * tiny.accumulate % n == 0 for n in (1, 2, 3, 4, 6, 8))
    assert default_shards(replace(tiny, batch_tokens=100), threads=8) == 1
