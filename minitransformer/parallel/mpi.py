"""Shards on other machines: `mpiexec -n N minitransformer train ...`. See docs/cluster.md.

Rank 0 trains as it would alone, and only it reads or writes a file. The other ranks are like more
threads: at each step they are sent the weights and some shards, and send back summed gradients.
"""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from minitransformer.backend import Array, Shape, choose_device, on_device_of, to_host
from minitransformer.backend.cores import thread_count
from minitransformer.backend.devices import import_cupy, matmul_precision
from minitransformer.errors import InputError
from minitransformer.models import build_model
from minitransformer.parallel.serial import Sums, Work
from minitransformer.parallel.threads import Threads

ONE_TASK = "To train without MPI, start one process, as with srun --ntasks=1."


class Ranks(Threads):
    """Each rank runs its share of the shards on its own threads. MPI adds up the ranks' sums."""

    def __init__(self, world: Any, threads: int) -> None:
        super().__init__(threads)
        self.world, self.processes, self._task = world, world.size, None

    def gradients(self, work: Work, model: Any, task: Any, shards: Sequence[Any]) -> Sums:
        self.world.bcast((shards, None if task is self._task else (work, model.config, task)))
        self._task = task
        return self._do_own_share(work, model, task, shards)

    def follow(self, device: str) -> None:
        """What the other ranks do, until rank 0 sends None."""
        while order := self.world.bcast(None):
            shards, job = order
            if job:
                work, model, task = job[0], build_model(job[1]).to(device), job[2]
            self._do_own_share(work, model, task, shards)

    def _do_own_share(self, work: Work, model: Any, task: Any, shards: Sequence[Any]) -> Sums:
        """Every rank runs this at once. Messages go through the host, which works with any MPI."""
        world, parameters = self.world, model.parameters()
        like, shapes = parameters[0].data, [parameter.shape for parameter in parameters]
        weights = _joined([parameter.data for parameter in parameters], shapes)
        world.Bcast(weights)
        if world.rank > 0:
            for parameter, data in zip(parameters, _parted(weights, shapes, like), strict=True):
                parameter.data = data

        own = super().gradients(work, model, task, shards[world.rank :: world.size])
        message = _joined(own or [None] * (1 + len(shapes)), [(), *shapes])
        total = np.empty_like(message)
        world.Reduce(message, total)  # a sum, which arrives at rank 0
        return _parted(total, [(), *shapes], like) if world.rank == 0 else []


def run_on_ranks(
    lead: Callable[[Ranks | None], None], device: str, threads: int | None, tf32: bool = True
) -> None:
    """Call `lead(ranks)` on rank 0, or `lead(None)` without MPI. Any failure ends the job."""
    world = _join()
    if world is None:
        return lead(None)
    try:
        ranks = Ranks(world, _claim_share_of_machine(world, device, threads))
        if world.rank == 0:
            lead(ranks)
            return world.bcast(None)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # rank 0 gets them too, and saves first
            signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
        device = choose_device(device).name
        with ranks, matmul_precision(device, tf32), np.errstate(all="ignore"):
            ranks.follow(device)
    except BaseException as error:
        _abort(world, error)


def _join() -> Any:
    """MPI's world, if a launcher started more than one process."""
    if (launched := _launched()) == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"This process was started as one of several, but mpi4py does not load ({error}). "
            f'Install the mpi extra, with pip install ".[mpi]" in the checkout. {ONE_TASK}'
        ) from error
    if launched and launched > MPI.COMM_WORLD.size:
        raise InputError(
            f"{launched} processes were started, but they do not see each other. "
            "Use the mpiexec that belongs to the MPI library that mpi4py loads, or under SLURM "
            f"srun --mpi=pmix or --mpi=pmi2. {ONE_TASK}"
        )
    return MPI.COMM_WORLD if MPI.COMM_WORLD.size > 1 else None


def _launched() -> int | None:
    """How many processes were started together. None if only MPI can tell."""
    # MPI's own count comes first: an mpiexec inside a SLURM step inherits the step's variables.
    if count := os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE"):
        return int(count)
    # Not SLURM_NTASKS, which a batch script has too, although it runs only once.
    tasks = os.environ.get("SLURM_STEP_NUM_TASKS")
    if "PMIX_RANK" in os.environ:
        return int(tasks) if tasks else None
    return int(tasks) if tasks and not os.isatty(0) else 1  # what is typed in a shell runs once


def _claim_share_of_machine(world: Any, device: str, threads: int | None) -> int:
    """Take one of this machine's GPUs, if it has any. Returns this rank's share of the cores."""
    from mpi4py import MPI

    neighbours = world.Split_type(MPI.COMM_TYPE_SHARED)
    if device != "cpu":
        with suppress(InputError, RuntimeError):  # choose_device will say why there is no GPU
            runtime = import_cupy().cuda.runtime
            runtime.setDevice(neighbours.rank % runtime.getDeviceCount())
    if threads is None:
        return max(1, min(thread_count(), (os.cpu_count() or 1) // neighbours.size))
    return thread_count(threads)


def _joined(arrays: Sequence[Array | None], shapes: Sequence[Shape]) -> np.ndarray:
    parts = zip(arrays, shapes, strict=True)
    flat = [np.zeros(shape, np.float32) if x is None else to_host(x) for x, shape in parts]
    return np.concatenate(flat, axis=None)


def _parted(message: np.ndarray, shapes: Sequence[Shape], like: Array) -> Sums:
    flat = on_device_of(like, message)
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes]).tolist()
    return [flat[a:b].reshape(shape) for a, b, shape in zip([0, *ends], ends, shapes, strict=False)]


def _abort(world: Any, error: BaseException) -> NoReturn:
    """The other ranks are waiting for a message that will never come, so end them all."""
    if isinstance(error, KeyboardInterrupt):
        text, status = str(error) or "Interrupted.", 130
    elif isinstance(error, InputError):
        text, status = f"error on rank {world.rank}: {error}", 2
    else:
        text, status = (
            f"error on rank {world.rank}: {''.join(traceback.format_exception(error))}",
            1,
        )
    print(text, file=sys.stderr, flush=True)
    time.sleep(1)  # the launcher forwards our output, and an abort drops what it has not yet read
    world.Abort(status)
    raise SystemExit(status)
