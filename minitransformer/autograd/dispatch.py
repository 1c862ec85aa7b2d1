"""The one place that chooses what runs: the user's class, else a CUDA kernel, else our own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from minitransformer import backend, cuda
from minitransformer.autograd.modes import setting
from minitransformer.backend import Array


@dataclass
class Override:
    replacement: type
    used: bool = False


class Composed(NamedTuple):
    """A fused op again, as a function of tensors. nn/composed.py has one for each."""

    function: Callable[..., Any]
    parts: tuple[type, ...]  # the ops that it applies itself


Overrides = Mapping[type, Override]  # by the class that is replaced

COMPOSED: dict[type, Composed] = {}
_overrides: ContextVar[Overrides] = ContextVar("overrides", default=MappingProxyType({}))
mask_maker: ContextVar[Callable | None] = ContextVar("mask_maker", default=None)  # to replay a run


def choose(op: type, arrays: Sequence[Array | None], options: Mapping[str, Any]) -> Any:
    """The class that runs in place of `op`. Or its composed form, to get a user's op inside it."""
    overrides = _overrides.get()
    if op in overrides:
        return replacement_for(op)
    if overrides and any(part in overrides for part in _parts_of(op)):
        return COMPOSED[op].function
    on_host = not arrays or type(arrays[0]) is np.ndarray
    return op if on_host else cuda.fused_for(op, arrays, options)


def dropout_mask(like: Array, rate: float) -> Array:
    device = backend if backend.array_module(like) is np else cuda
    return (mask_maker.get() or device.dropout_mask)(like, rate)


def replacement_for(original: type) -> type:
    """The user's class if `original` is overridden, else `original`."""
    if (entry := _overrides.get().get(original)) is None:
        return original
    entry.used = True
    return entry.replacement


def is_overridden(original: type) -> bool:
    return original in _overrides.get()


def in_force() -> Overrides:
    return _overrides.get()


def only(overrides: Overrides) -> AbstractContextManager[Any]:
    """A block in which these overrides are in force, and no others."""
    return setting(_overrides, overrides)


def inside(replacement: type) -> AbstractContextManager[Any]:
    """While a user's class runs, its override is lifted, so it can call on what it replaces."""
    if not (overrides := _overrides.get()):
        return nullcontext()
    return only({k: v for k, v in overrides.items() if v.replacement is not replacement})


def _parts_of(op: type) -> Iterator[type]:
    for part in COMPOSED[op].parts if op in COMPOSED else ():
        yield part
        yield from _parts_of(part)
