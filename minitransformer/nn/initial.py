"""Initial weights. They are float32, and drawn on the host so that devices agree."""

from collections.abc import Callable
from contextvars import ContextVar

import numpy as np

from minitransformer.backend import Shape, host_generator
from minitransformer.nn.module import Parameter

shapes_only = ContextVar("shapes_only", default=False)  # to measure a model, but not allocate it


def uniform(*shape: int, limit: float) -> Parameter:
    return _parameter(shape, lambda: host_generator().uniform(-limit, limit, shape))


def normal(*shape: int, times: float = 1, over: float = 1) -> Parameter:
    return _parameter(
        shape, lambda: host_generator().standard_normal(shape, np.float32) * times / over
    )


def constant(*shape: int, value: float) -> Parameter:
    return _parameter(shape, lambda: np.full(shape, value))


def _parameter(shape: Shape, draw: Callable[[], np.ndarray]) -> Parameter:
    if not shapes_only.get():
        return Parameter(draw().astype(np.float32))
    parameter = Parameter(np.float32(0))
    parameter.data = np.broadcast_to(parameter.data, shape)  # one number, seen many times
    return parameter
