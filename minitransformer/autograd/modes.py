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


grad_enabled: ContextVar[bool] = ContextVar("grad_enabled", default=True)
in_place: ContextVar[bool] = ContextVar("in_place", default=False)  # whether `p -= x` moves p


@contextmanager
def no_grad() -> Iterator[None]:
    """Record no graph inside the block: to save memory, or to update weights by `p -= ...`."""
    with setting(grad_enabled, False), setting(in_place, True):
        yield


@contextmanager
def forward_only(record: bool = False) -> Iterator[None]:
    """Run a user's forward pass, whatever the caller's mode. It can move no weight by `+=`."""
    with setting(grad_enabled, record), setting(in_place, False):
        yield


class Watcher:
    """Is told of every pass of every op inside a `watch` block. Subclasses fill in the methods."""

    def after_forward(
        self, op: Op, inputs: Sequence[Array | None], options: dict[str, Any], output: Array
    ) -> None:
        """`op` has turned the arrays `inputs` into `output`."""

    def after_backward(self, op: Op, dy: Array, gradients: Sequence[Array | None]) -> None:
        """`op` has turned `dy` into a gradient for each of its inputs."""


watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


def watch(watcher: Watcher) -> AbstractContextManager[Any]:
    """Inside the block, tell `watcher` of every forward and backward pass."""
    return setting(watchers, (*watchers.get(), watcher))
