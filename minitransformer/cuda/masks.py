"""Dropout masks on a GPU, in plain CuPy. dropout.cu gives the same numbers in one launch."""

import numpy as np

from minitransformer.backend import Array, array_module, host_generator


def mask_key() -> int:
    """The 64 random bits that one mask on a GPU is made from."""
    return int(host_generator().bit_generator.random_raw())


def hashed_mask(like: Array, rate: float, key: int) -> Array:
    """A dropout mask whose entry i is a hash of `key` and i, with the constants of SplitMix64.

    So a GPU's threads need no generators, which would have to be seeded again at every step.
    """
    bits = array_module(like).arange(like.size, dtype=np.uint64).reshape(like.shape)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >= np.uint64(int(rate * 2**64))).astype(like.dtype) * (1 / (1 - rate))
