"""Cutting a step's batches into shards, which workers can take side by side.

The loss is a sum over examples, and so is its gradient. Each shard runs the whole model on a few.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from minitransformer.config import Config
from minitransformer.tasks import Examples

LARGEST_SHARD = 2048  # tokens; more take more memory, and gain no speed
SMALLEST_SHARD = 16_384  # tokens × width; with less, a shard's time is mostly Python's


class Shard(NamedTuple):
    batch: Examples
    key: tuple[int, ...]  # (seed, step, micro-batch, shard): all that its dropout depends on


def default_shards(config: Config, threads: int) -> int:
    """Pieces of a batch: of a size that pays, and the same number for each thread."""
    multiple = threads // math.gcd(threads, config.accumulate)
    shards = multiple * math.ceil(config.batch_tokens / LARGEST_SHARD / multiple)
    return max(1, min(shards, config.batch_tokens * config.width // SMALLEST_SHARD))


def cut_into_shards(
    batches: Sequence[Examples], config: Config, seed: int, step: int
) -> list[Shard]:
    shards = []
    for micro_batch, batch in enumerate(batches):
        fullness = min(batch.size / config.batch_tokens, 1)  # a small batch gets fewer shards
        pieces = batch.split(math.ceil((config.shards or 1) * fullness))
        shards += [Shard(piece, (seed, step, micro_batch, i)) for i, piece in enumerate(pieces)]
    return shards
