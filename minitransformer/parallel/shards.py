"""One update's gradient, in shards that threads work on side by side.

The loss is a sum over sentences, and so is its gradient. Each shard runs the whole model on a few
of the sentences. Adding the results in a fixed order makes them the same on any number of threads.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from minitransformer.autograd import grad
from minitransformer.backend import Array, seeded
from minitransformer.backend.threads import Map
from minitransformer.config import Config
from minitransformer.data.batches import Batch
from minitransformer.models import Model

LARGEST_SHARD = 2048  # tokens; more take more memory, and gain no speed
SMALLEST_SHARD = 32_768  # tokens × width; with less, threads mostly wait for Python's lock


class Shard(NamedTuple):
    batch: Batch
    key: tuple[int, ...]  # (seed, step, micro-batch, shard): all that its dropout depends on


def default_shards(config: Config, threads: int) -> int:
    """Pieces of a batch: of a size that pays, and the same number for each thread."""
    multiple = threads // math.gcd(threads, config.accumulate)
    shards = multiple * math.ceil(config.batch_tokens / LARGEST_SHARD / multiple)
    return max(1, min(shards, config.batch_tokens * config.width // SMALLEST_SHARD))


def cut_into_shards(batches: Sequence[Batch], config: Config, seed: int, step: int) -> list[Shard]:
    shards = []
    for micro_batch, batch in enumerate(batches):
        fullness = min(batch.size / config.batch_tokens, 1)  # a small batch gets fewer shards
        pieces = batch.split(math.ceil((config.shards or 1) * fullness))
        shards += [Shard(piece, (seed, step, micro_batch, i)) for i, piece in enumerate(pieces)]
    return shards


def summed_gradients(
    model: Model, shards: Sequence[Shard], smoothing: float, pool_map: Map = map
) -> list[Array | None]:
    """The summed loss, followed by its gradient for each parameter (None if it was not used)."""
    parameters = model.parameters()
    trained = [parameter for parameter in parameters if parameter.requires_grad]

    def run_shard(shard: Shard) -> list[Array | None]:
        with seeded(*shard.key):
            loss = model.loss(shard.batch.source, shard.batch.target, smoothing)
        gradients = dict(zip(trained, grad(loss, trained), strict=True))
        return [loss.data.copy(), *map(gradients.get, parameters)]

    totals: list[Array | None] = [None] * (1 + len(parameters))
    for results in pool_map(run_shard, shards):
        for index, result in enumerate(results):
            if totals[index] is None:
                totals[index] = result
            elif result is not None:
                totals[index] += result
    return totals
