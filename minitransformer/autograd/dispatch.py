"""The one seam through which a user's op, layer, model or optimiser replaces ours."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from minitransformer.autograd.modes import setting
from minitransformer.errors import InputError
from minitransformer.ops import Op


@dataclass
class Override:
    replacement: type
    used: bool = False


overrides: ContextVar[Mapping[type, Override]] = ContextVar(
    "overrides", default=MappingProxyType({})
)


@contextmanager
def override(original: type, replacement: type) -> Iterator[None]:
    """Inside the block, use the class `replacement` wherever `original` would be used.

    An op is replaced each time it is applied. A module or an optimiser is replaced when it is
    built, so build it inside the block.
    """
    family = _family(original)
    if not (isinstance(replacement, type) and issubclass(replacement, family)):
        raise InputError(
            f"{original.__name__} can only be replaced by a subclass of {family.__name__}, "
            f"not by {replacement!r}."
        )
    entry = Override(replacement)
    with setting(overrides, {**overrides.get(), original: entry}):
        yield
    if not entry.used:
        verb = "applied" if family is Op else "built"
        warnings.warn(
            f"{replacement.__name__} was never used: nothing inside the block {verb} "
            f"{original.__name__}.",
            stacklevel=3,
        )


def replacement_for(original: type) -> type:
    """The user's class if `original` is overridden, else `original`."""
    entry = overrides.get().get(original)
    if entry is None:
        return original
    entry.used = True
    return entry.replacement


def suspended(original: type) -> AbstractContextManager[Any]:
    """Lift one override, so that a replacement can call on the class that it replaces."""
    return setting(overrides, {k: v for k, v in overrides.get().items() if k is not original})


class Replaceable(type):
    """The metaclass of modules and optimisers: calling the class builds its replacement, if any."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls not in overrides.get():
            return super().__call__(*args, **kwargs)
        replacement = replacement_for(cls)
        with suspended(cls):
            return replacement(*args, **kwargs)


def _family(original: object) -> type:
    """Op, Module or Optimizer: the base class that `original` and its replacement share."""
    if isinstance(original, Replaceable):
        return [base for base in original.__mro__ if isinstance(base, Replaceable)][-1]
    if isinstance(original, type) and issubclass(original, Op):
        return Op
    raise InputError(
        f"override() takes the class of an op, a module or an optimiser, such as ops.Softmax, "
        f"not {original!r}."
    )
