"""Shards side by side in processes, each with a lock of its own. team.py runs their step.

Processes give the same numbers as threads, to the last bit. So a run begins on threads, and moves
over between two steps, once it has lasted long enough to pay for their start.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import watchers
from minitransformer.nn import Module, recording
from minitransformer.optim import Optimizer
from minitransformer.parallel.serial import Sums, Work
from minitransformer.parallel.shared import SLOTS
from minitransformer.parallel.team import Team, UnfitError
from minitransformer.parallel.threads import Threads
from minitransformer.parallel.worker import WorkerDiedError

PATIENCE = 2.0  # seconds on threads, before processes are started
MOST_BYTES = 2**30  # of shared memory; a model that needs more spends little time under the lock


class Processes(Threads):
    """`count` of the CPU's cores for one job: this process, and up to `count` - 1 workers."""

    def __enter__(self) -> "Processes":
        super().__enter__()
        self._open.callback(self._dismiss)
        self._team: Team | None = None
        self._began: float | None = None
        self.settled = False
        return self

    @property
    def in_use(self) -> int:
        """How many processes take the steps."""
        return self._team.size if self._team and self.settled else 1

    def mean_gradients(
        self, work: Work, model: Module, task: Any, shards: Sequence[Any], tokens: int
    ) -> Sums:
        if self._team and (self._team.job != (work, model, task) or _is_watched()):
            self._dismiss()
        try:
            if not self.settled:
                self._prepare(work, model, task, shards)
            if self._team and self.settled:
                with _explained():
                    return self._team.mean_gradients(shards, tokens)
        except UnfitError as cause:  # if the model itself is at fault, threads now raise its error
            self._dismiss()
            self.note(f"Worker processes cannot be used ({cause}). Going on with threads.")
        return super().mean_gradients(work, model, task, shards, tokens)

    def step(self, optimizer: Optimizer) -> None:
        if not (self._team and self.settled):
            return optimizer.step()
        with _explained((WorkerDiedError, UnfitError)):  # threads cannot redo half an update
            self._team.step(optimizer)

    def _prepare(self, work: Work, model: Module, task: Any, shards: Sequence[Any]) -> None:
        """Go one stage further towards a team that works, if that takes no waiting."""
        if self._began is None:  # threads go first, and find out whether the model can be shared
            self._began, self._most_shards = time.monotonic(), len(shards)
            return
        self._most_shards = max(self._most_shards, len(shards))
        try:
            if self.count == 1:
                self._dismiss()
            elif self._team and self._team.has_started():
                self._team.rehearse(shards[0])
                self.settled = True
            elif not self._team and time.monotonic() - self._began >= PATIENCE:
                processes = min(self.count, self._most_shards)
                if processes == 1 or not _pays(model, processes) or _is_watched():
                    return self._dismiss()
                self._team = Team(work, model, task)
                self._team.start(processes)
        except Exception as error:  # a sandbox, a full disk, a class that cannot be pickled, ...
            raise UnfitError(str(error).rstrip(".") or type(error).__name__) from error

    def _dismiss(self) -> None:
        team, self._team, self.settled = self._team, None, True
        if team:
            team.close()


def _pays(model: Module, processes: int) -> bool:
    weights = [weight.data for _, weight in model.named_weights()]
    fits = (SLOTS + processes) * sum(weight.nbytes for weight in weights) <= MOST_BYTES
    return fits and len({x.dtype for x in weights}) == 1


def _is_watched() -> bool:
    """Whether something in this process has asked to see every op."""
    is_recording = recording.collected.get() is not None
    return bool(watchers.get() or is_recording or dispatch.mask_maker.get())


@contextmanager
def _explained(kinds: Any = WorkerDiedError) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise WorkerDiedError(
            f"{str(error).rstrip('.')}. The last save is untouched, so go on from there with "
            "--resume. If memory ran out, pass fewer --threads."
        ) from None
