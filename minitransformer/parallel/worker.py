"""A worker process: how it starts, what it does, and how it ends."""

import atexit
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.errors import InputError
from minitransformer.nn.module import ReadOnlyModule
from minitransformer.parallel.shared import WEIGHTS, Share, SharedMemory
from minitransformer.parallel.threads import Threads

# A terminal sends these to all its processes. The parent saves first, and then ends the workers.
NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
STOP_SIGNALS = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class WorkerDiedError(InputError):
    """A worker process has gone, perhaps in the middle of an update."""


class Worker:
    """The parent's end. loky starts a fresh Python, and does not run the user's script again."""

    def __init__(self, memory: SharedMemory, rank: int) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(
            target=serve, args=(theirs, memory, rank), daemon=True, env=ONE_THREAD
        )
        with theirs, _stop_signals_blocked():
            self.process.start()
        atexit.register(self.end)  # or Python would send SIGTERM, and wait in vain

    def has_answered(self) -> bool:
        """Or has died, which `answer` will tell."""
        return not self.process.is_alive() or self.pipe.poll()

    def order(self, *message: Any) -> None:
        with suppress(OSError):  # `answer` tells
            self.pipe.send(message)

    def answer(self) -> Any:
        with suppress(EOFError, OSError):
            if self.process.is_alive() or self.pipe.poll():
                return self.pipe.recv()
        self.end()
        code = self.process.exitcode
        raise WorkerDiedError(
            f"Worker process {self.process.pid} "
            + (f"was killed by signal {-code}." if code < 0 else f"ended with status {code}.")
        )

    def end(self) -> None:
        atexit.unregister(self.end)
        self.pipe.close()
        self.process.join(0.2)
        if self.process.is_alive():  # it is still starting, or in the middle of a shard
            with suppress(OSError):
                os.kill(self.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self.process.join()


def serve(pipe: Any, memory: SharedMemory, rank: int) -> None:
    """Obey until the pipe closes, as it does even if the parent is killed."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # the parent runs the same code, and gives its warnings
    keep_freed_memory()
    with suppress(EOFError, OSError), Threads(1):
        pipe.send(None)  # ready for the job
        job = attempt(pickle.loads, *pipe.recv())
        if isinstance(job, Failure):
            return pipe.send(job)
        work, model, task, overrides, errors = job
        share = Share(memory, rank, work, model, task)
        for parameter, view in zip(model.parameters(), share.views[WEIGHTS], strict=True):
            parameter.data = view
        pipe.send(None)
        with dispatch.only(overrides), np.errstate(**errors):
            while True:
                phase, *arguments = pipe.recv()
                pipe.send(attempt(getattr(share, phase), *arguments))


class Failure(str):
    """What went wrong, as text: not every exception can be sent to another process."""


def attempt(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (Exception, ReadOnlyModule) as error:
        return Failure(f"{type(error).__name__}: {error}")


@contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """A child inherits the block, so Ctrl-C cannot catch it while it is still importing."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    resource_tracker.ensure_running()  # these two would lift the block as they start
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
