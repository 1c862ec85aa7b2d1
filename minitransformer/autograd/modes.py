"""Modes of the engine. They are context variables, so each thread has its own."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from minitransformer.backend import Array
from minitransformer.ops import Op

Value = TypeVar("Value")


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[Value]:
    """Give `variable` a value for the length of a block."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


grad_enabled: ContextVar[bool] = ContextVar("recording", default=True)


def no_grad() -> AbstractContextManager[Any]:
    """Record no graph inside the block, which saves the memory that backward would need."""
    return setting(grad_enabled, False)


class Watcher:
    """Is told of every pass of every op inside a `watch` block. Subclasses fill in the methods."""

    def after_forward(
        self, op: Op, inputs: Sequence[Array | None], options: dict[str, Any], output: Array
    ) -> None:
        pass

    def after_backward(self, op: Op, dy: Array, gradients: Sequence[Array | None]) -> None:
        pass


watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


def watch(watcher: Watcher) -> AbstractContextManager[Any]:
    return setting(watchers, (*watchers.get(), watcher))
