"""Random numbers that are a function of a key, so that no generator ever needs saving.

Training opens `seeded(seed, step, micro_batch, shard)` around each shard. The dropout sites then
draw from that one stream, in the order in which the model reaches them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from minitransformer.backend.arrays import Array
from minitransformer.errors import InputError

_stream: ContextVar[np.random.Generator | None] = ContextVar("random_stream", default=None)


@contextmanager
def seeded(*key: int) -> Iterator[None]:
    """Inside the block, initial weights and dropout masks depend on the integers `key` alone."""
    if not key or not all(isinstance(part, int | np.integer) and part >= 0 for part in key):
        raise InputError(f"A seed is one or more whole numbers from 0 up, not {key}.")
    # The length keeps (1,) and (1, 0) apart: NumPy pads a short seed with zeros.
    token = _stream.set(np.random.Generator(np.random.SFC64([len(key), *key])))
    try:
        yield
    finally:
        _stream.reset(token)


def host_generator() -> np.random.Generator:
    """The generator of the enclosing `seeded` block, or an unseeded one outside any."""
    return _stream.get() or np.random.Generator(np.random.SFC64())


def dropout_mask(like: Array, rate: float) -> Array:
    """An array like `like`: 0 with probability `rate`, else 1 / (1 - rate), so its mean is 1."""
    # Each 64-bit draw makes four 16-bit ones, which give the rate to within 1 / 65,536.
    bits = host_generator().bit_generator.random_raw(math.ceil(like.size / 4))
    draws = bits.view(np.uint16)[: like.size].reshape(like.shape)
    keep = (draws >= int(rate * 2**16)).astype(like.dtype)
    keep *= 1 / (1 - rate)
    return keep
