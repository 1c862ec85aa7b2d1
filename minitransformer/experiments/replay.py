"""Taking a run's first steps again, to get back the weights that it had then.

A CPU and a GPU draw different dropout masks, and a run may have moved between them. It does not
say where each step ran, but its log does: only the right masks give the logged loss again.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from minitransformer import backend, cuda
from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import setting
from minitransformer.backend import Array, on_device_of
from minitransformer.errors import InputError, warn
from minitransformer.nn import Module
from minitransformer.optim.clipping import gradient_norm
from minitransformer.parallel.serial import Sums, Work, Workers
from minitransformer.runs.log import Row
from minitransformer.training.gpu import joined, most_joined
from minitransformer.training.trainer import Trainer

MOST_MISFIT = 1e-3  # about what other masks do to the loss of `quick`; rounding does far less
NORM_SHARE = 1 / 30  # rounding moves the gradient's norm far more than the loss


class Way(NamedTuple):
    """What a step's dropout depends on, besides the seed."""

    mask: Callable[[Array, float], Array]
    joined_tokens: int


def _cpu_mask(like: Array, rate: float) -> Array:
    return on_device_of(like, backend.dropout_mask(like, rate))


class Replay(Workers):
    """Works out each step's gradients in the way that agrees with the log."""

    def __init__(self, trainer: Trainer, log: Sequence[Row]) -> None:
        self.trainer, self.workers = trainer, trainer.workers
        self.rows = {row["step"]: row for row in log}
        # Either device can go each way. How a GPU joins shards depends on its step and its size.
        limits = (most_joined(trainer.model, trainer.config, large) for large in (False, True))
        on_gpu = [Way(cuda.dropout_mask, tokens) for tokens in dict.fromkeys([*limits, 0])]
        self.ways = [Way(_cpu_mask, 0), *on_gpu]
        self.way, self.worst = self.ways[0], 0.0

    def gradients(self, work: Work, model: Module, task: Any, shards: Sequence[Any]) -> Sums:
        step, tokens = self.trainer.step + 1, sum(shard.batch.tokens for shard in shards)
        row = self.rows.get(step, {})  # with no row, the way of the step before goes unchallenged

        def attempt(way: Way) -> tuple[float, Way, Sums]:
            with setting(dispatch.mask_maker, way.mask):
                sums = self.workers.gradients(work, model, task, joined(shards, way.joined_tokens))
            return _misfit(sums, tokens, row), way, sums

        misfit, _, sums = attempt(self.way)
        if misfit > min(2 * self.worst, MOST_MISFIT):  # rounding creeps, but new masks jump
            best = min((attempt(way) for way in self.ways if way != self.way), key=lambda x: x[0])
            # Once rounding has crept in, wrong masks can come a little nearer by chance.
            if best[0] * (10 if self.worst else 1) < misfit:
                misfit, self.way, sums = best
        if not misfit <= MOST_MISFIT:
            raise InputError(
                f"Step {step} of this run cannot be replayed: it does not give the logged loss. "
                "Rounding on another machine can grow to that, and so can a change to a part of "
                f"your own. Pass rewind={step - 1}/{self.trainer.steps} or less, or train again."
            )
        self.worst = max(self.worst, misfit)
        return sums


def replay(trainer: Trainer, log: Sequence[Row], steps: int) -> None:
    """Take a new trainer to where the run was after `steps` steps, or raise InputError."""
    workers, trainer.workers = trainer.workers, Replay(trainer, log)
    if missing := set(range(1, steps + 1)) - {row["step"] for row in log}:
        warn(
            f"The run's log lacks step {min(missing)}, so the replay cannot be checked. If the run "
            "was on a GPU from there on, these are not the early weights that it had."
        )
    while trainer.step < steps:
        trainer.update()
    trainer.workers = workers


def _misfit(sums: Sums, tokens: int, row: Row) -> float:
    loss, norm = float(sums[0]), float(gradient_norm(g for g in sums[1:] if g is not None))
    found = {"loss": loss / tokens, "grad_norm": norm / tokens}
    off = {key: abs(x - row.get(key, x)) / (abs(x) or 1) for key, x in found.items()}
    return off["loss"] + NORM_SHARE * off["grad_norm"]
