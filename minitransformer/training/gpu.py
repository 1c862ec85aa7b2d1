"""The step of step.py, arranged so that the host never waits for the GPU.

The host only queues work. If it looks at one number, even to ask whether the loss is finite, it
stands still until the queue is empty, and then the GPU stands still until the queue has refilled.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from minitransformer.backend import Array, array_module, device_of, to_host
from minitransformer.backend.devices import import_cupy, when_out_of_memory
from minitransformer.config import Config
from minitransformer.nn import Module
from minitransformer.nn.state import size_of
from minitransformer.optim.flat import FlatAdam
from minitransformer.parallel import Threads
from minitransformer.tasks import Task
from minitransformer.training.shards import Shard
from minitransformer.training.step import loss_and_gradients
from minitransformer.training.trainer import Trainer, Update

BURST_SECONDS = 0.25  # of steps, between two looks at their losses

LARGE_GPU = 7 * 2**30  # bytes of memory


class GpuTrainer(Trainer):
    """With SGD, a user's optimiser or several MPI ranks, it takes the plain step, which waits."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        fused = self.workers.processes == 1 and FlatAdam.takes(self.optimizer)
        self.flat: Any = FlatAdam(self.optimizer) if fused else None
        is_large = import_cupy().cuda.runtime.memGetInfo()[1] >= LARGE_GPU
        self.joined_tokens = most_joined(self.model, self.config, is_large) if fused else 0

    def updates(self, last_step: int) -> Iterator[Update]:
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

    def _train_step(self, step: int, shards: list[Shard]) -> tuple[Array, Array]:
        """The division by the tokens, the clipping and the update are kernels of `FlatAdam`."""
        if self.flat and not self.optimizer._skipped.total():
            with suppress(NoGradientError):
                loss, grad = self.workers.gradients(self._flat, self.model, self.task, shards)
                tokens = sum(shard.batch.tokens for shard in shards)
                measures = self.flat.step(grad, loss, tokens, self.config.clip)
                return measures[0], measures[1]
        self.flat = None  # for good: a parameter with no gradient has to be left as it is
        return super()._train_step(step, shards)

    def _flat(self, model: Module, task: Task, shard: Shard) -> list[Array]:
        """A shard's gradients as one array, so that one launch adds it to the next shard's."""
        loss, *gradients = loss_and_gradients(model, task, shard)
        if any(gradient is None for gradient in gradients):
            raise NoGradientError
        return [loss.astype(np.float32, copy=False), self.flat.flattened(gradients)]


class NoGradientError(Exception):
    """A parameter got no gradient, which the flat array has no way to say."""


@contextmanager
def open_trainer(
    model: Module, task: Task, config: Config, steps: int, workers: Threads, seed: int
) -> Iterator[Trainer]:
    """The trainer for the model's device. If a GPU fills up, the error says what to lower."""
    kind = GpuTrainer if device_of(model.parameters()[0].data) == "cuda" else Trainer
    with workers, when_out_of_memory(_memory_advice(config)):
        yield kind(model, task, config, steps, workers, seed)


def most_joined(model: Module, config: Config, on_large_gpu: bool) -> int:
    """Up to how many tokens, padding included, the batches of a step run as one.

    While tokens × parameters is small, launching the kernels takes longer than running them. The
    larger limit follows batch_tokens, so that lowering that always saves memory.
    """
    small = min(4096, 10**10 // size_of(model))
    large = min(8 * config.batch_tokens, 10**11 // size_of(model))
    return max(small, large) if on_large_gpu else small


def joined(shards: Sequence[Shard], most_tokens: int) -> list[Shard]:
    """Neighbouring shards as one, wherever that has at most `most_tokens` once it is padded."""
    result = [shards[0]]
    for shard in shards[1:]:
        first, second = result[-1].batch, shard.batch
        may_fit = first.size + second.size <= most_tokens
        if may_fit and (both := first.joined(second)).size <= most_tokens:
            result[-1] = result[-1]._replace(batch=both)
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
