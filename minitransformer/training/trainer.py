"""One step of training: batch, loss, gradient, clip, update. Everything else is bookkeeping."""

import math
from typing import NamedTuple, NoReturn

import numpy as np

from minitransformer import optim
from minitransformer.autograd import detect_anomaly
from minitransformer.backend import Array
from minitransformer.backend.threads import Map
from minitransformer.config import Config
from minitransformer.data.batches import Batches
from minitransformer.errors import InputError
from minitransformer.models import Model
from minitransformer.optim.clipping import gradient_norm
from minitransformer.parallel.mpi import summed_over_ranks
from minitransformer.parallel.shards import Shard, cut_into_shards, summed_gradients
from minitransformer.training.averaging import WeightAverage


class Update(NamedTuple):
    step: int
    loss: Array  # for each target token
    grad_norm: Array  # before clipping
    lr: float
    tokens: int  # target tokens so far


class DivergedError(InputError):
    """The loss or its gradient is not finite."""


class Trainer:
    def __init__(
        self, model: Model, config: Config, batches: Batches, steps: int, pool_map: Map = map
    ) -> None:
        self.model, self.config, self.batches = model.train(), config, batches
        self.steps, self.pool_map = steps, pool_map
        self.parameters = model.parameters()
        self.optimizer = make_optimizer(model, config)
        self.average = WeightAverage(model, steps, config.average)
        self.step = self.tokens = 0

    def update(self) -> Update:
        step = self.step + 1
        shards = self._shards_of(step)
        tokens = sum(shard.batch.tokens for shard in shards)
        self.optimizer.lr = learning_rate(self.config, step, self.steps)
        loss, norm = self._descend(step, shards, tokens)
        self.average.after_step(step)
        self.step, self.tokens = step, self.tokens + tokens
        return Update(step, loss, norm, self.optimizer.lr, self.tokens)

    def _shards_of(self, step: int) -> list[Shard]:
        count = self.config.accumulate
        batches = [self.batches[(step - 1) * count + i] for i in range(count)]
        return cut_into_shards(batches, self.config, self.batches.seed, step)

    def _descend(self, step: int, shards: list[Shard], tokens: int) -> tuple[Array, Array]:
        """Move the weights against the gradient. Returns the loss, and the gradient's length."""
        config = self.config
        with np.errstate(all="ignore"):  # an overflow is looked into below
            totals = summed_over_ranks(self.model, shards, config.label_smoothing, self.pool_map)
            for total in totals:
                if total is not None:
                    total /= tokens  # once, so that each token counts the same in any shard
            loss, *gradients = totals
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.grad = gradient
            if config.clip:
                norm = optim.clip_grad_norm_(self.parameters, config.clip)
            else:
                norm = gradient_norm(g for g in gradients if g is not None)
        if not math.isfinite(loss + norm):
            self._explain_divergence(step, shards)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss, norm

    def _explain_divergence(self, step: int, shards: list[Shard]) -> NoReturn:
        """Run the same shards again, with the same dropout, and watch every op."""
        cause = "Each op's result is finite, but the gradient is too large to measure."
        try:
            with detect_anomaly():
                summed_gradients(self.model, shards, self.config.label_smoothing)
        except FloatingPointError as error:
            cause = str(error)
        raise DivergedError(
            f"Training stopped before step {step}, whose loss or gradient is not finite. {cause} "
            "The last save is untouched. If that op is your own, check it with mt.gradcheck. "
            "Else start again with a lower --set lr=..., or with --set clip=1."
        )


def make_optimizer(model: Model, config: Config) -> optim.Optimizer:
    """The rate is 0 for now: the schedule sets it before each update."""
    decay = {"weight_decay": config.weight_decay} if config.weight_decay else {}
    if config.optimizer == "sgd":
        return optim.SGD(model.parameters(), lr=0.0, momentum=config.beta1, **decay)
    betas = (config.beta1, config.beta2)
    return optim.Adam(model.parameters(), lr=0.0, betas=betas, eps=config.adam_eps, **decay)


def learning_rate(config: Config, step: int, steps: int) -> float:
    warmup = round(config.warmup * steps if config.warmup < 1 else config.warmup)
    if config.schedule == "paper":
        return optim.paper_schedule(step, config.width, warmup, config.lr)
    peak = config.lr or optim.paper_schedule(max(warmup, 1), config.width, warmup)
    return optim.linear_schedule(step, steps, warmup, peak)
