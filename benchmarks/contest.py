"""Timing contestants side by side.

Each lives in a process of its own, so that its memory and its allocator are its own. They take
turns, round after round, so that a machine whose speed drifts is equally unfair to all.
"""

import multiprocessing
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_info

from minitransformer.backend.cores import usable_cores
from minitransformer.backend.memory import keep_freed_memory

# Called in the new process. Each `next` does one round's work, and yields how much that was.
Rounds = Callable[[], Iterator[float]]


@dataclass(frozen=True)
class Contestant:
    rounds: Rounds
    tuned: bool = False  # whether glibc is told to keep freed memory


@dataclass
class Result:
    rates: list[float] = field(default_factory=list)  # work a second, round by round
    peak_mb: float = 0.0

    @property
    def rate(self) -> float:
        return median(self.rates)

    def ratio_to(self, other: "Result") -> dict[str, float]:
        """The median of the rounds' ratios, with the lowest and the highest."""
        ratios = [ours / theirs for ours, theirs in zip(self.rates, other.rates, strict=True)]
        return {"median": median(ratios), "low": min(ratios), "high": max(ratios)}


def compete(contestants: Mapping[str, Contestant], rounds: int) -> dict[str, Result]:
    """The first round warms up, and is not counted."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name, contestant in contestants.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(contestant, theirs)))
        processes[-1].start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()  # all have started, so none is importing while another is timed
    results = {name: Result() for name in contestants}
    for number in range(1 + rounds):
        for name, pipe in list(pipes.items())[:: 1 if number % 2 else -1]:
            time.sleep(0.2)  # the last contestant's idle threads spin for a moment
            pipe.send(True)
            rate, results[name].peak_mb = pipe.recv()
            results[name].rates += [rate] if number else []
    for pipe, process in zip(pipes.values(), processes, strict=True):
        pipe.send(False)
        process.join()
    return results


def _serve(contestant: Contestant, pipe: Connection) -> None:
    if contestant.tuned:
        keep_freed_memory()
    rounds = contestant.rounds()
    pipe.send("ready")
    with closing(rounds):
        while pipe.recv():
            started = time.perf_counter()
            work = next(rounds)
            pipe.send((work / (time.perf_counter() - started), peak_mb()))


def peak_mb() -> float:
    """The most memory that this process has had, libraries included, and its children with it.

    What they share is counted once for each of them.
    """
    if Path("/proc/self/status").exists():  # on Linux, getrusage would count the parent's as well
        own = os.getpid()
        statuses = [_text_of(path) for path in Path("/proc").glob("[0-9]*/status")]
        family = [x for x in statuses if re.search(rf"^P?Pid:\s+{own}$", x, re.M) and "VmHWM" in x]
        return sum(int(x.split("VmHWM:")[1].split()[0]) for x in family) / 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return float("nan")


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:  # the process has just ended
        return ""


def machine() -> str:
    info, name = Path("/proc/cpuinfo"), platform.processor() or platform.machine()
    if info.exists() and "model name" in info.read_text():
        name = info.read_text().split("model name")[1].split("\n")[0].strip("\t: ")
    kernels = ", ".join(blas.get("architecture") or blas["prefix"] for blas in threadpool_info())
    return (
        f"{name}, {usable_cores()} cores, Python {platform.python_version()}, "
        f"NumPy {np.__version__} ({kernels})"
    )
