"""What MPI's messages cost beside a step: mpiexec -n 2 python -m benchmarks.ranks"""

import argparse
import time
from dataclasses import replace
from statistics import median

from mpi4py import MPI

from benchmarks.store import parse
from benchmarks.training import initial_model, prepare
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.parallel import Workers
from minitransformer.parallel.mpi import Ranks, run_on_ranks
from minitransformer.tasks.translation.task import Translation
from minitransformer.training.shards import cut_into_shards
from minitransformer.training.step import loss_and_gradients

ROUNDS = 7


def lead(ranks: Ranks) -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    config, batches = prepare("tiny")
    config = replace(config, shards=4)
    model, task = initial_model(config), Translation(batches, config.label_smoothing)
    times: dict[str, list[float]] = {"one_ms": [], "all_ms": [], "messages_ms": []}
    with ranks:
        for step in range(1 + ROUNDS):
            shards = cut_into_shards([batches[step]], config, 0, step)
            jobs = (Workers(), shards), (ranks, shards), (ranks, [])
            for seconds, (workers, work) in zip(times.values(), jobs, strict=True):
                started = time.perf_counter()
                workers.gradients(loss_and_gradients, model, task, work)
                seconds.append(time.perf_counter() - started)
    megabytes = sum(parameter.data.nbytes for parameter in model.parameters()) / 1e6
    medians = {name: 1000 * median(seconds[1:]) for name, seconds in times.items()}
    record("ranks", MPI.COMM_WORLD.size, **medians, message_mb=megabytes)


if __name__ == "__main__":
    keep_freed_memory()
    run_on_ranks(lead, "cpu", threads=1)
