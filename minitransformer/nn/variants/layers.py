"""The layers that self-attention replaced: recurrence and convolution."""

import math

import numpy as np

from minitransformer import ops
from minitransformer.autograd import Tensor, as_tensor
from minitransformer.backend import Array, array_module, host_generator, on_device_of
from minitransformer.nn import functional as F
from minitransformer.nn.composed import run
from minitransformer.nn.layers import Linear
from minitransformer.nn.module import Module, Parameter


class GRU(Module):
    """A gated recurrent unit (Cho et al., 2014), run along a sentence."""

    def __init__(self, in_features: int, width: int) -> None:
        self.input = Linear(in_features, 3 * width)
        self.weight = uniform(3 * width, width, limit=1 / math.sqrt(width))

    def forward(self, x: Tensor, state: Tensor | None = None, mask: Array | None = None) -> Tensor:
        """The states (B, T, width) after each row of x (B, T, in), from `state` or from zeros.

        The rows where `mask` (B, T) is False are skipped.
        """
        x = self.input(x)  # needs no state, so all the positions go through one product
        if state is None:
            state = as_tensor(array_module(x.data).zeros((len(x), x.shape[-1] // 3)), like=x)
        mask = None if mask is None else on_device_of(x.data, mask)
        return run(ops.GRU, x, state, self.weight, mask=mask)


class BidirectionalGRU(Module):
    """One GRU reads from the left and one from the right. Each gives half of the width."""

    def __init__(self, width: int) -> None:
        self.rightward, self.leftward = GRU(width, width // 2), GRU(width, width // 2)

    def forward(self, x: Tensor, mask: Array) -> Tensor:
        """(B, S, D) -> (B, S, D). `mask` (B, S) is False at the padding, which comes last."""
        leftward = self.leftward(x[:, ::-1], mask=mask[:, ::-1])[:, ::-1]  # it meets padding first
        return F.concatenate([self.rightward(x), leftward], axis=-1)


class GatedConvolution(Module):
    """Each position mixes a window of neighbours, through a gated linear unit."""

    def __init__(self, width: int, window: int) -> None:
        self.weight = uniform(2 * width, window * width, limit=math.sqrt(3 / (window * width)))
        self.bias = Parameter(np.zeros(2 * width, np.float32))

    def forward(self, x: Tensor, padding: tuple[int, int] = (0, 0)) -> Tensor:
        """(..., T, D) -> (..., T, D), if `padding` adds window - 1 rows before and after x."""
        return run(ops.GatedConvolution, x, self.weight, self.bias, padding=padding)


def uniform(*shape: int, limit: float) -> Parameter:
    return Parameter(host_generator().uniform(-limit, limit, shape).astype(np.float32))
