"""Shards on other machines: `mpiexec -n N minitransformer train ...`. See docs/cluster.md.

Rank 0 trains as it would alone, and only it reads or writes a file. The other ranks are like more
threads: at each step they are sent the weights and some shards, and send back summed gradients.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from minitransformer.autograd.modes import setting
from minitransformer.backend import Array, choose_device, on_device_of, to_host
from minitransformer.backend.devices import import_cupy, matmul_precision
from minitransformer.backend.threads import Map, thread_count, thread_pool
from minitransformer.errors import InputError
from minitransformer.models import Model, build_model
from minitransformer.parallel.shards import Shard, summed_gradients

LAUNCHER_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "PMIX_RANK")

_world: ContextVar[Any] = ContextVar("mpi_world", default=None)


def rank_count() -> int:
    world = _world.get()
    return 1 if world is None else world.size


def summed_over_ranks(
    model: Model, shards: Sequence[Shard], smoothing: float, pool_map: Map
) -> list[Array | None]:
    """`summed_gradients`, with the other ranks' help if there are any."""
    world = _world.get()
    if world is None:
        return summed_gradients(model, shards, smoothing, pool_map)
    world.bcast((model.config, shards, smoothing))
    return _do_own_share(world, model, shards, smoothing, pool_map)


def run_on_ranks(
    lead: Callable[[int | None], None], device: str, threads: int | None, tf32: bool = True
) -> None:
    """Call `lead(threads)` on rank 0, or on the only process. A failure anywhere ends the job."""
    world = _join()
    if world is None:
        return lead(threads)
    try:
        threads = _claim_share_of_machine(world, device, threads)
        if world.rank > 0:
            return _follow(world, device, threads, tf32)
        with setting(_world, world):
            lead(threads)
        world.bcast(None)
    except BaseException as error:
        _abort(world, error)


def _join() -> Any:
    """MPI's world, if a launcher started more than one process."""
    if os.environ.get("PMI_SIZE") == "1" or not any(v in os.environ for v in LAUNCHER_VARIABLES):
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"This process was started by MPI, but mpi4py does not load ({error}). "
            'Install the mpi extra, with pip install ".[mpi]" in the checkout.'
        ) from error
    launched = int(os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or 0)
    if launched > MPI.COMM_WORLD.size:
        raise InputError(
            f"{launched} processes were started, but they do not see each other. "
            "Use the mpiexec that belongs to the MPI library that mpi4py loads."
        )
    return MPI.COMM_WORLD if MPI.COMM_WORLD.size > 1 else None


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


def _follow(world: Any, device: str, threads: int, tf32: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # rank 0 gets them too, and saves first
        signal.signal(number, signal.SIG_IGN)
    device, model = choose_device(device).name, None
    with (
        thread_pool(threads if device == "cpu" else 1) as pool_map,
        matmul_precision(device, tf32),
        np.errstate(all="ignore"),
    ):
        while order := world.bcast(None):
            config, shards, smoothing = order
            model = model or build_model(config).to(device)
            _do_own_share(world, model, shards, smoothing, pool_map)


def _do_own_share(
    world: Any, model: Model, shards: Sequence[Shard], smoothing: float, pool_map: Map
) -> list[Array | None]:
    """Every rank runs this at once. Messages go through the host, which works with any MPI."""
    parameters = model.parameters()
    like, shapes = parameters[0].data, [parameter.shape for parameter in parameters]
    weights = _joined([parameter.data for parameter in parameters], shapes)
    world.Bcast(weights)
    if world.rank > 0:
        for parameter, data in zip(
            parameters, _parted(on_device_of(like, weights), shapes), strict=True
        ):
            parameter.data = data

    own = summed_gradients(model, shards[world.rank :: world.size], smoothing, pool_map)
    message = _joined(own, [(), *shapes])
    total = np.empty_like(message)
    world.Reduce(message, total)  # a sum, which arrives at rank 0
    return _parted(on_device_of(like, total), [(), *shapes]) if world.rank == 0 else []


def _joined(arrays: Sequence[Array | None], shapes: Sequence[tuple[int, ...]]) -> np.ndarray:
    parts = zip(arrays, shapes, strict=True)
    flat = [np.zeros(shape, np.float32) if x is None else to_host(x) for x, shape in parts]
    return np.concatenate(flat, axis=None)


def _parted(flat: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array | None]:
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
    world.Abort(status)
    raise SystemExit(status)
