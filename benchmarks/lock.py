"""What Python's lock allows threads on eight cores: python -m benchmarks.lock [PRESET]...

A model of the same depth with next to no arithmetic makes the same calls as the real one, so its
time is time under the lock. That is a lower bound: it leaves out handing the lock over. All runs on
one core, and the sides alternate at every step. The last column is what stays serial in a step
that two processes share.
"""

import sys
from dataclasses import replace
from statistics import median
from time import perf_counter
from unittest.mock import patch

from benchmarks.contest import machine
from benchmarks.one_step import EXAMPLES
from benchmarks.training import initial_model, prepare
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.data.batches import Batch
from minitransformer.parallel import Processes, Threads
from minitransformer.parallel.team import Team
from minitransformer.tasks.translation.task import Translation
from minitransformer.training.shards import Shard, default_shards
from minitransformer.training.step import loss_and_gradients
from minitransformer.training.trainer import Trainer

CORES, STEPS = 8, 15


def seconds(function, *arguments) -> float:
    started = perf_counter()
    function(*arguments)
    return perf_counter() - started


class Stopwatch(Threads):
    """Notes how long each shard takes. The rest of a step is serial."""

    def gradients(self, work, *arguments):
        def timed(*job):
            started, result = perf_counter(), work(*job)
            self.shards.append(perf_counter() - started)
            return result

        self.shards = []
        return super().gradients(timed, *arguments)


def serial_seconds(trainer: Trainer) -> float:
    """Of one step in processes: the time outside the phases that all of them share."""
    phases, run = [], Team._everyone

    def timed(*arguments):
        started, results = perf_counter(), run(*arguments)
        phases.append(perf_counter() - started)
        return results

    with patch.object(Team, "_everyone", timed):
        return seconds(trainer.update) - sum(phases)


def report(preset: str) -> None:
    config, batches = prepare(preset)
    task, rows = Translation(batches, config.label_smoothing), []
    hollow = initial_model(replace(config, width=8, feed_forward=8, vocab_size=8))
    with Stopwatch(1) as watch, Processes(2, print) as processes:
        configs = (replace(config, shards=default_shards(config, n)) for n in (1, CORES, 2))
        alone, cut, shared = (
            Trainer(initial_model(config), task, each, 1000, workers)
            for each, workers in zip(configs, (watch, watch, processes), strict=True)
        )
        while not processes.settled:
            shared.update()
        for _ in range(STEPS):
            one_core, serial = seconds(alone.update), seconds(cut.update) - sum(watch.shards)
            shards, empty = watch.shards, Shard(Batch.of(EXAMPLES), (0,))
            lock = sum(seconds(loss_and_gradients, hollow, task, empty) for _ in shards)
            at_best = serial + max(lock, sum(shards) / CORES, max(shards))
            shares = (x / one_core for x in (lock, serial, serial_seconds(shared)))
            rows.append((*shares, one_core / at_best))
    lock, serial, left, speed_up = map(median, zip(*rows, strict=True))
    print(f"{preset:8}{len(shards):8}{lock:12.1%}{serial:10.1%}{speed_up:14.1f}{left:14.1%}")


if __name__ == "__main__":
    keep_freed_memory()
    print(machine())
    print(
        f"{'shards':>16}{'under lock':>12}{'serial':>10}{'8 cores give':>14}  serial, in processes"
    )
    for name in sys.argv[1:] or ("toy", "quick", "tiny"):
        report(name)
