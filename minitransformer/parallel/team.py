"""This process and its workers, taking the phases of a step together. shared.py has the phases."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.nn import Module
from minitransformer.optim import Optimizer
from minitransformer.parallel.pieces import can_be_cut, cut_into_pieces, settings_of
from minitransformer.parallel.serial import Sums, Work, summed
from minitransformer.parallel.shared import SLOTS, STATE, TOTAL, WEIGHTS, Share, SharedMemory
from minitransformer.parallel.worker import Failure, Worker, attempt


class UnfitError(Exception):
    """Processes cannot do this job as threads would. The text says why."""


class Team:
    """`start` it, wait for `has_started`, `rehearse` once, and `close` it in the end."""

    def __init__(self, work: Work, model: Module, task: Any) -> None:
        self.job, self.parameters = (work, model, task), model.parameters()
        replacements = [entry.replacement for entry in dispatch.in_force().values()]
        classes = dict.fromkeys([*map(type, model.modules()), *replacements])
        self.own_classes = [x for x in classes if not x.__module__.startswith("minitransformer.")]
        self.workers: list[Worker] = []
        self.optimizer: Any = None

    def start(self, processes: int) -> None:
        """Launch the workers, and do not wait for them."""
        self.pickled_job = self._pickled((*self.job, dict(dispatch.in_force()), np.geterr()))
        self.pickled_classes = self._pickled(self.own_classes)
        shapes = [parameter.shape for parameter in self.parameters]
        memory = SharedMemory(shapes, self.parameters[0].dtype, processes)
        self.share = Share(memory, 0, *self.job)
        for rank in range(1, processes):
            self.workers.append(Worker(memory, rank))

    def has_started(self) -> bool:
        return all(worker.has_answered() for worker in self.workers)

    def rehearse(self, shard: Any) -> None:
        """Hand over the job, and make sure that each copy of it does what the original does."""
        if self._pickled(self.own_classes) != self.pickled_classes:
            raise UnfitError("a class of yours changes a global variable, or one of its class")
        for worker in self.workers:
            worker.answer()
            worker.order(self.pickled_job)
        _require_success([worker.answer() for worker in self.workers])
        self._share_weights()
        self._everyone("differentiate", [(shard,)] * self.size)
        ours, *theirs = self.share.rows[SLOTS:]
        if not all(np.array_equal(ours, slot, equal_nan=True) for slot in theirs):
            raise UnfitError("the same shard gives other gradients there")

    @property
    def size(self) -> int:
        return 1 + len(self.workers)

    def mean_gradients(self, shards: Sequence[Any], tokens: int) -> Sums:
        """In rounds of one shard for each process, so that memory does not grow with the shards."""
        self._share_weights()
        losses, reached = [], set()
        for first in range(0, len(shards), self.size):
            some, is_last = shards[first : first + self.size], first + self.size >= len(shards)
            for loss, indices in self._everyone("differentiate", [(shard,) for shard in some]):
                losses.append([loss])
                reached |= indices
            self._everyone("add", [(len(some), not first, tokens if is_last else None)] * self.size)
        gradients = [x if i in reached else None for i, x in enumerate(self.share.views[TOTAL])]
        return [summed(losses)[0] / tokens, *gradients]

    def step(self, optimizer: Optimizer) -> None:
        pairs = zip(self.parameters, self.share.views[TOTAL], strict=True)
        is_all_shared = all(parameter.grad is total for parameter, total in pairs)
        if not (is_all_shared and optimizer.params == self.parameters and can_be_cut(optimizer)):
            return optimizer.step()
        if optimizer is not self.optimizer:
            self.optimizer = optimizer
            self.pieces = cut_into_pieces(optimizer, self.parameters, self.size)
        for index, state in enumerate(optimizer.state):
            for row, name in enumerate(sorted(state), STATE):
                state[name] = _moved_into(self.share.views[row][index], state[name])
        optimizer.steps += 1
        rule = (type(optimizer), settings_of(optimizer))
        self._everyone("update", [(*rule, pieces) for pieces in self.pieces])

    def close(self) -> None:
        """End the workers, and leave no view that would keep the shared memory alive."""
        for worker in self.workers:
            worker.end()
        for parameter in self.parameters:
            parameter.data, parameter.grad = parameter.data.copy(), None
        for state in self.optimizer.state if self.optimizer else ():
            state.update({name: x.copy() for name, x in state.items()})
        vars(self).clear()

    def _share_weights(self) -> None:
        for parameter, view in zip(self.parameters, self.share.views[WEIGHTS], strict=True):
            parameter.data = _moved_into(view, parameter.data)

    def _everyone(self, phase: str, arguments: Sequence[tuple]) -> list[Any]:
        """Process i runs the phase with arguments[i]. Returns their results, once all are done."""
        busy = self.workers[: len(arguments) - 1]
        for worker, theirs in zip(busy, arguments[1:], strict=True):
            worker.order(phase, *theirs)
        ours = attempt(getattr(self.share, phase), *arguments[0])
        return _require_success([ours, *(worker.answer() for worker in busy)])

    def _pickled(self, value: Any) -> bytes:
        """With the user's classes in full: a worker may be unable to import them as they are."""
        import cloudpickle

        names = {x.__module__ for x in self.own_classes}
        names -= cloudpickle.list_registry_pickle_by_value()  # the user's own choice stays
        with ExitStack() as stack:
            for module in (sys.modules[name] for name in names & sys.modules.keys()):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps(value)


def _moved_into(view: np.ndarray, array: np.ndarray) -> np.ndarray:
    if array is not view:  # it has been replaced since the last step, or this is the first
        view[...] = array
    return view


def _require_success(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, Failure):
            raise UnfitError(result)
    return results
