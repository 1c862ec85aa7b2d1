"""`override`: how a user's op, layer, model or optimiser is put in the place of ours."""

import inspect
import traceback
from abc import ABC, ABCMeta
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minitransformer.autograd import dispatch
from minitransformer.autograd.tensor import Tensor
from minitransformer.backend import device_of
from minitransformer.errors import InputError, warn
from minitransformer.ops import Op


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
    entry = dispatch.Override(replacement)
    with dispatch.only({**dispatch.in_force(), original: entry}):
        try:
            yield
        except (TypeError, ValueError) as error:  # what CuPy raises when it meets a NumPy array
            if not isinstance(error, InputError) and (name := _failed_on_gpu(error)):
                raise InputError(
                    f"{name} failed on a GPU's arrays ({error}). If it is written in NumPy, pass "
                    'device="cpu" to mt.train or mt.load, or use mt.array_module(x) in place of np.'
                ) from error
            raise
    if not entry.used:
        verb = "applied" if family is Op else "built"
        warn(
            f"{replacement.__name__} was never used: nothing inside the block {verb} "
            f"{original.__name__}."
        )


class Replaceable(ABCMeta):
    """The metaclass of modules and optimisers: calling the class builds its replacement, if any."""

    __instancecheck__ = type.__instancecheck__  # ABCMeta's is several times slower

    def __init__(cls, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if ABC not in cls.__mro__:  # as for any class, abstract methods bind only those who ask
            cls.__abstractmethods__ = frozenset()

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if not dispatch.is_overridden(cls):
            return super().__call__(*args, **kwargs)
        replacement = dispatch.replacement_for(cls)
        with dispatch.inside(replacement):
            return replacement(*args, **kwargs)

    @property
    def __signature__(cls: Any) -> inspect.Signature:
        """What `nn.Linear?` shows: the arguments of __init__, and not those of __call__ above."""
        init = (lambda self: None) if cls.__init__ is object.__init__ else cls.__init__
        return inspect.signature(init.__get__(cls))  # bound, so without self


def _failed_on_gpu(error: Exception) -> str | None:
    """The innermost replacement that `error` came through while it held an array on a GPU."""
    theirs = {entry.replacement for entry in dispatch.in_force().values()}
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        owner = type(frame.f_locals.get("self"))
        held = (x.data if isinstance(x, Tensor) else x for x in frame.f_locals.values())
        if owner in theirs and "cuda" in map(device_of, held):
            return owner.__name__
    return None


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
