"""The step of trainer.py, arranged so that the host never waits for the GPU.

The host only queues work. If it looks at one number, even to ask whether the loss is finite, it
stands still until the queue is empty, and then the GPU stands still until the queue has refilled.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from minitransformer.autograd.graph import backpropagate
from minitransformer.backend import Array, array_module, device_of, seeded, to_host
from minitransformer.backend.devices import when_out_of_memory
from minitransformer.backend.threads import Map, thread_pool
from minitransformer.config import Config
from minitransformer.data.batches import Batch, Batches, pad
from minitransformer.models import Model
from minitransformer.optim import Adam
from minitransformer.optim.flat import FlatAdam
from minitransformer.parallel.mpi import rank_count
from minitransformer.parallel.shards import Shard
from minitransformer.training.trainer import Trainer, Update

BURST_SECONDS = 0.25  # of steps, between two looks at their losses

# Batches run as one while that stays within both of these. For so little work, launching the
# kernels takes longer than running them, and the memory that it needs is small.
JOINED_TOKENS = 4096
JOINED_WORK = 10**10  # tokens × parameters


class GpuTrainer(Trainer):
    """With SGD, a user's own Adam or several MPI ranks, it takes the plain step, which waits."""

    def __init__(
        self, model: Model, config: Config, batches: Batches, steps: int, pool_map: Map = map
    ) -> None:
        super().__init__(model, config, batches, steps, pool_map)
        self.flat: FlatAdam | None = None
        if rank_count() == 1 and FlatAdam.takes(self.optimizer):
            assert isinstance(self.optimizer, Adam)
            self.flat = FlatAdam(self.optimizer)
        size = sum(parameter.data.size for parameter in self.parameters)
        self.joined_tokens = min(JOINED_TOKENS, JOINED_WORK // size) if self.flat else 0

    def burst(self, last_step: int) -> Iterator[Update]:
        """Take a few steps, up to `last_step`, and then fetch all their losses in one download."""
        deadline, updates = time.monotonic() + BURST_SECONDS, [self.update()]
        while self.flat and self.step < last_step and time.monotonic() < deadline:
            updates.append(self.update())
        numbers = [x.reshape(()) for update in updates for x in (update.loss, update.grad_norm)]
        measures = to_host(array_module(numbers[0]).stack(numbers)).reshape(-1, 2).tolist()
        for update, (loss, norm) in zip(updates, measures, strict=True):
            if not math.isfinite(loss + norm):  # the GPU has kept the weights from before that step
                self._explain_divergence(update.step, self._shards_of(update.step))
            yield update._replace(loss=loss, grad_norm=norm)

    def _shards_of(self, step: int) -> list[Shard]:
        return joined(super()._shards_of(step), self.joined_tokens)

    def _descend(self, step: int, shards: list[Shard], tokens: int) -> tuple[Array, Array]:
        if self.flat and (sums := self._flat_sums(self.flat, shards)):
            measures = self.flat.step(*sums, tokens, self.config.clip)
            return measures[0], measures[1]
        self.flat = None  # for good: a parameter with no gradient has to be left as it is
        return super()._descend(step, shards, tokens)

    def _flat_sums(self, flat: FlatAdam, shards: list[Shard]) -> tuple[Array, Array] | None:
        """The summed gradient as one array, and the summed loss. None if a parameter got none."""
        total = None
        for (source, target), key in shards:
            with seeded(*key):
                loss = self.model.loss(source, target, self.config.label_smoothing)
            # Not `grad`, which would copy each gradient before `flattened` copies them all.
            one = flat.xp.ones_like(loss.data)
            gradients = backpropagate(loss.vertex, one, set(self.parameters), retain_graph=False)
            if not all(parameter in gradients for parameter in self.parameters):
                return None
            sums = flat.flattened(gradients), loss.data.astype(np.float32, copy=False)
            total = sums if total is None else (total[0] + sums[0], total[1] + sums[1])
        return total


@contextmanager
def open_trainer(
    model: Model, config: Config, batches: Batches, steps: int, threads: int
) -> Iterator[Trainer]:
    """The trainer for the model's device. If a GPU fills up, the error says what to lower."""
    kind = GpuTrainer if device_of(model.parameters()[0].data) == "cuda" else Trainer
    with thread_pool(threads) as pool_map, when_out_of_memory(_memory_advice(config)):
        yield kind(model, config, batches, steps, pool_map)


def joined(shards: Sequence[Shard], most_tokens: int) -> list[Shard]:
    """Neighbouring shards as one, wherever that has at most `most_tokens` once it is padded."""
    result = [shards[0]]
    for shard in shards[1:]:
        first, second = result[-1].batch, shard.batch
        longest = max(batch.size // len(batch.source) for batch in (first, second))
        if longest * (len(first.source) + len(second.source)) <= most_tokens:
            both = (pad([*ours, *theirs]) for ours, theirs in zip(first, second, strict=True))
            result[-1] = result[-1]._replace(batch=Batch(*both))
        else:
            result.append(shard)
    return result


def _memory_advice(config: Config) -> str:
    tokens, batches = max(config.batch_tokens // 2, 1), config.accumulate * 2
    return (
        f"Start again with --set batch_tokens={tokens} --set accumulate={batches}, which makes the "
        "same size of update from smaller batches. The last save is untouched, so if another "
        "program was using the GPU, stop it and --resume."
    )
