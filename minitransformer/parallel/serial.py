"""`Workers`, and the simplest of them: one shard after another."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from minitransformer.backend import Array
from minitransformer.nn import Module
from minitransformer.optim import Optimizer

Sums = list[Array]  # a loss, and then each parameter's gradient, or None if it got none
Work = Callable[[Module, Any, Any], Sums]  # of a model, a task and a shard


class Workers:
    """Subclasses do the same work elsewhere."""

    processes = 1  # of MPI
    settled = True  # whether steps are as fast as they are going to be

    def gradients(self, work: Work, model: Module, task: Any, shards: Sequence[Any]) -> Sums:
        """The sum of `work` over the shards."""
        return summed(map(partial(work, model, task), shards))

    def mean_gradients(
        self, work: Work, model: Module, task: Any, shards: Sequence[Any], tokens: int
    ) -> Sums:
        totals = self.gradients(work, model, task, shards)
        return [None if total is None else total / tokens for total in totals]

    def step(self, optimizer: Optimizer) -> None:
        optimizer.step()


def summed(results: Iterable[Sums]) -> Sums:
    """In the order of the shards, so that rounding is the same wherever they ran."""
    totals: Sums = []
    for result in results:
        totals = totals or [None] * len(result)
        for i, (total, x) in enumerate(zip(totals, result, strict=True)):
            totals[i] = x if total is None else total if x is None else total + x
    return totals
