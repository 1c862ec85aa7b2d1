"""One step of training: loss, backward, clip, update. Everything else is bookkeeping."""

import math
from collections.abc import Sequence

from minitransformer.autograd.tensor import gradients_of
from minitransformer.backend import Array, seeded
from minitransformer.nn import Module
from minitransformer.optim import Optimizer, clip_grad_norm_
from minitransformer.parallel import Workers
from minitransformer.tasks import Task
from minitransformer.training.shards import Shard


def loss_and_gradients(model: Module, task: Task, shard: Shard) -> list[Array]:
    """One shard's loss, summed over its tokens, and then the gradient for each parameter."""
    with seeded(*shard.key):
        loss = task.loss(model, shard.batch)  # forward
    gradients = gradients_of(loss)  # backward
    return [loss.data, *map(gradients.get, model.parameters())]


def train_step(
    model: Module,
    task: Task,
    shards: Sequence[Shard],
    optimizer: Optimizer,
    clip: float,
    workers: Workers,
) -> tuple[Array, Array]:
    """Move the weights against the gradient. Returns the loss, and the gradient's norm."""
    tokens = sum(shard.batch.tokens for shard in shards)  # each counts the same in any shard
    loss, *gradients = workers.mean_gradients(loss_and_gradients, model, task, shards, tokens)
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        parameter.grad = gradient
    norm = clip_grad_norm_(optimizer.params, clip or math.inf)  # clip
    if math.isfinite(loss + norm):
        workers.step(optimizer)  # update: optimizer.step(), which processes share out
    optimizer.zero_grad()
    return loss, norm
