"""Shards side by side on threads. NumPy lets go of Python's lock while it computes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from numbers import Number
from typing import Any, TypeVar

from minitransformer.backend import device_of
from minitransformer.config import Config
from minitransformer.nn.module import Frozen, Module, Parameter, ReadOnlyModule, read_only, walk
from minitransformer.parallel.serial import Sums, Work, Workers, summed

Self = TypeVar("Self", bound="Threads")


class Threads(Workers):
    """Open it with `with`. Inside, BLAS keeps to one thread, since its own would fight ours."""

    def __init__(self, count: int, note: Callable[[str], None] = lambda text: None) -> None:
        self.count, self.note, self._open = count, note, ExitStack()

    def __enter__(self: Self) -> Self:
        from threadpoolctl import threadpool_limits

        self._open.enter_context(threadpool_limits(1, user_api="blas"))
        self._pool = self._open.enter_context(ThreadPoolExecutor(self.count))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def gradients(self, work: Work, model: Module, task: Any, shards: Sequence[Any]) -> Sums:
        return self.map(model, partial(work, model, task), shards, summed)

    def map(
        self, model: Module, run: Callable, items: Sequence[Any], collect: Callable = list
    ) -> Any:
        """collect(map(run, items)), where each `run` calls `model`, and sees the caller's modes.

        The threads share the model, so a module that keeps notes on itself would mix theirs up.
        If one tries to, all the work starts again on one thread.
        """
        if self.count > 1 and device_of(model.parameters()[0].data) == "cpu":
            context = copy_context()
            context.run(read_only.set, True)
            try:
                require_no_scratch_space(model)
                return collect(self._pool.map(lambda x: context.copy().run(run, x), items))
            except ReadOnlyModule as cause:
                self.count = 1
                self.note(f"{cause}, so threads cannot share the model. Going on with one.")
        return collect(map(run, items))


def require_no_scratch_space(model: Module) -> None:
    """A write into an array, a list or any other object goes unseen. So a user's are suspect."""
    for module in model.modules():
        if not type(module).__module__.startswith("minitransformer."):
            for name, value in walk(module, type(module).__name__):
                if not _is_left_alone(value):
                    raise ReadOnlyModule(f"{name} could be changed by a forward pass")


def _is_left_alone(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(isinstance(x, Module | Parameter) for _, x in walk(value))
    if isinstance(value, Parameter):
        return value.requires_grad  # a frozen one may be a running mean
    return callable(value) or isinstance(value, Number | str | tuple | Config | Frozen | None)
