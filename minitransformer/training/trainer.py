"""What goes from one step to the next: which batches, the learning rate, the optimiser's state."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from minitransformer import optim
from minitransformer.autograd import detect_anomaly
from minitransformer.backend import Array
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.nn import Module
from minitransformer.parallel import Workers
from minitransformer.tasks import Task
from minitransformer.training.averaging import WeightAverage
from minitransformer.training.shards import Shard, cut_into_shards
from minitransformer.training.step import loss_and_gradients, train_step


class Update(NamedTuple):
    step: int
    loss: Array  # for each token
    grad_norm: Array  # before clipping
    lr: float
    tokens: int  # predicted so far


class DivergedError(InputError):
    """The loss or its gradient is not finite."""


class Trainer:
    def __init__(
        self, model: Module, task: Task, config: Config, steps: int, workers: Workers, seed: int = 0
    ) -> None:
        self.model, self.task, self.config = model.train(), task, config
        self.steps, self.workers, self.seed = steps, workers, seed
        self.optimizer = make_optimizer(model, config)
        self.average = WeightAverage(model, steps, config.average)
        self.step = self.tokens = 0

    def updates(self, last_step: int) -> Iterator[Update]:
        """Take one step. A subclass may take several, up to `last_step`, before it reports them."""
        yield self.update()

    def update(self) -> Update:
        step = self.step + 1
        shards = self._shards_of(step)
        self.optimizer.lr = learning_rate(self.config, step, self.steps)
        loss, norm = self._train_step(step, shards)
        self.average.after_step(step)
        self.step, self.tokens = step, self.tokens + sum(shard.batch.tokens for shard in shards)
        return Update(step, loss, norm, self.optimizer.lr, self.tokens)

    def _shards_of(self, step: int) -> list[Shard]:
        count = self.config.accumulate
        batches = [self.task.batch((step - 1) * count + i) for i in range(count)]
        return cut_into_shards(batches, self.config, self.seed, step)

    def _train_step(self, step: int, shards: list[Shard]) -> tuple[Array, Array]:
        model, task, clip = self.model, self.task, self.config.clip
        with np.errstate(all="ignore"):  # an overflow is looked into below
            loss, norm = train_step(model, task, shards, self.optimizer, clip, self.workers)
        if not math.isfinite(loss + norm):
            self._explain_divergence(step, shards)
        return loss, norm

    def _explain_divergence(self, step: int, shards: list[Shard]) -> NoReturn:
        """Run the same shards again, with the same dropout, and watch every op."""
        cause = "Each op's result is finite, but the gradient is too large to measure."
        try:
            with detect_anomaly():
                Workers().gradients(loss_and_gradients, self.model, self.task, shards)
        except FloatingPointError as error:
            cause = str(error)
        raise DivergedError(
            f"Training stopped before step {step}, whose loss or gradient is not finite. {cause} "
            "The last save is untouched. If that op is your own, check it with mt.gradcheck. "
            "Else start again with a lower --set lr=..., or with --set clip=1."
        )


def make_optimizer(model: Module, config: Config) -> optim.Optimizer:
    """The rate is 0 for now: the schedule sets it before each update."""
    decay = {"weight_decay": config.weight_decay} if config.weight_decay else {}
    if config.optimizer == "sgd":
        return optim.SGD(model.parameters(), lr=0.0, momentum=config.beta1, **decay)
    adam: dict[str, Any] = {"betas": (config.beta1, config.beta2), "eps": config.adam_eps, **decay}
    if config.optimizer == "adam":
        return optim.Adam(model.parameters(), lr=0.0, **adam)
    # Muon is not for tables of rows to look up. A group for each parameter keeps their order.
    tables = ("embedding.", "input_embedding.", "positions.", "encoder_bias.", "decoder_bias.")
    groups = [
        {"params": [parameter], "use_muon": not name.startswith(tables)}
        for name, parameter in model.named_parameters()
    ]
    return optim.Muon(groups, lr=0.0, momentum=config.muon_momentum, **adam)


def learning_rate(config: Config, step: int, steps: int) -> float:
    warmup = round(config.warmup * steps if config.warmup < 1 else config.warmup)
    if config.schedule == "paper":
        return optim.paper_schedule(step, config.width, warmup, config.lr)
    peak = config.lr or optim.paper_schedule(max(warmup, 1), config.width, warmup)
    fall = optim.cosine_schedule if config.schedule == "cosine" else optim.linear_schedule
    return fall(step, steps, warmup, peak)
