"""What MPI's messages cost beside a step: mpiexec -n 2 python -m benchmarks.ranks"""

import time
from dataclasses import replace
from statistics import median

from mpi4py import MPI

from benchmarks.contest import machine
from benchmarks.training import initial_model, prepare
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.parallel import Workers
from minitransformer.parallel.mpi import Ranks, run_on_ranks
from minitransformer.tasks.translation.task import Translation
from minitransformer.training.shards import cut_into_shards
from minitransformer.training.step import loss_and_gradients

ROUNDS = 7


def lead(ranks: Ranks) -> None:
    config, batches = prepare("tiny")
    config = replace(config, shards=4)
    model, task = initial_model(config), Translation(batches, config.label_smoothing)
    times: dict[str, list[float]] = {"one rank": [], "all ranks": [], "messages alone": []}
    with ranks:
        for step in range(1 + ROUNDS):
            shards = cut_into_shards([batches[step]], config, 0, step)
            jobs = (Workers(), shards), (ranks, shards), (ranks, [])
            for seconds, (workers, work) in zip(times.values(), jobs, strict=True):
                started = time.perf_counter()
                workers.gradients(loss_and_gradients, model, task, work)
                seconds.append(time.perf_counter() - started)
    megabytes = sum(parameter.data.nbytes for parameter in model.parameters()) / 1e6
    print(machine())
    print(f"tiny, {config.batch_tokens:,} tokens, {MPI.COMM_WORLD.size} ranks of 1 thread")
    print(f"two messages a step, of {megabytes:.1f} MB each")
    for name, seconds in times.items():
        print(f"{name:16}{median(seconds[1:]) * 1000:8.0f} ms")


if __name__ == "__main__":
    keep_freed_memory()
    run_on_ranks(lead, "cpu", threads=1)
