"""The memory that processes share, and what each of them does in it during a step.

It has rows, each as long as all the parameters together: the weights, the summed gradient, two
for the optimiser's state, and one for each process, which leaves its shard's gradient there.
"""

import math
import pickle
from collections.abc import Sequence
from itertools import accumulate
from multiprocessing import RawArray
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from minitransformer.autograd.modes import setting
from minitransformer.backend import Array, Shape
from minitransformer.nn.module import Module, read_only
from minitransformer.parallel.pieces import Piece
from minitransformer.parallel.serial import Work

WEIGHTS, TOTAL, STATE, SLOTS = 0, 1, 2, 4  # the first row of each kind


class SharedMemory:
    """It has no name in the file system, so the system frees it however the processes end."""

    def __init__(self, shapes: Sequence[Shape], dtype: np.dtype, processes: int) -> None:
        self.shapes, self.dtype, self.processes = shapes, dtype, processes
        self.starts = [0, *accumulate(map(math.prod, shapes))]
        self.buffer = RawArray("b", (SLOTS + processes) * self.starts[-1] * dtype.itemsize)

    def rows(self) -> np.ndarray:
        return np.frombuffer(self.buffer, self.dtype).reshape(SLOTS + self.processes, -1)

    def parted(self, row: np.ndarray) -> list[np.ndarray]:
        """A view for each parameter."""
        parts = zip(np.split(row, self.starts[1:-1]), self.shapes, strict=True)
        return [part.reshape(shape) for part, shape in parts]

    def __getstate__(self) -> bytes:
        return bytes(ForkingPickler.dumps(vars(self)))  # loky's own pickler would copy the buffer

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


class Share:
    """The part of a step that falls to process `rank`. All do the same phase at the same time."""

    def __init__(
        self, memory: SharedMemory, rank: int, work: Work, model: Module, task: Any
    ) -> None:
        self.rank, self.work, self.model, self.task = rank, work, model, task
        self.rows = memory.rows()
        self.views = [memory.parted(row) for row in self.rows]  # by row, and then by parameter
        size, count = self.rows.shape[1], memory.processes
        self.stretch = slice(size * rank // count, size * (rank + 1) // count)

    def differentiate(self, shard: Any) -> tuple[Array, set[int]]:
        """Put the shard's gradients in our slot. Returns the loss, and who got a gradient."""
        with setting(read_only, True):  # what a module stored would stay in this process
            loss, *gradients = self.work(self.model, self.task, shard)
        for view, gradient in zip(self.views[SLOTS + self.rank], gradients, strict=True):
            view[...] = -0.0 if gradient is None else gradient  # x + -0.0 is x, to the last bit
        return loss, {i for i, gradient in enumerate(gradients) if gradient is not None}

    def add(self, slots: int, first: bool, tokens: int | None) -> None:
        """Add our stretch of the slots to the total, in order. The last call gives `tokens`."""
        total, parts = self.rows[TOTAL, self.stretch], self.rows[SLOTS:, self.stretch][:slots]
        if first:
            total[...], parts = parts[0], parts[1:]
        for part in parts:
            total += part
        if tokens is not None:
            total /= tokens

    def update(self, kind: Any, settings: dict[str, Any], pieces: Sequence[Piece]) -> None:
        """Take the step of an optimiser of this `kind`, in place, for our pieces of the weights."""
        rule = kind.__new__(kind)  # `update` reads only the settings
        for index, rows, group, names in pieces:
            vars(rule).update(settings, **group)
            weight, grad, *kept = (views[index][rows] for views in self.views[:SLOTS])
            state = dict(zip(names, kept, strict=False))
            weight[...] = rule.update(weight, grad, state)
            for name, view in zip(names, kept, strict=False):
                if state[name] is not view:
                    view[...] = state[name]
