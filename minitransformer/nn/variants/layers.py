"""The layers that self-attention replaced: recurrence and convolution."""

import math

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor
from minitransformer.backend import Array, array_module, on_device_of
from minitransformer.nn import functional as F
from minitransformer.nn.cache import Cache
from minitransformer.nn.initial import constant, uniform
from minitransformer.nn.layers import Linear
from minitransformer.nn.module import Module


class GRU(Module):
    """A gated recurrent unit (Cho et al., 2014), run along a sentence."""

    supports_cache = True

    def __init__(self, in_features: int, width: int) -> None:
        self.input = Linear(in_features, 3 * width)
        self.weight = uniform(3 * width, width, limit=1 / math.sqrt(width))

    def forward(
        self,
        x: Tensor,
        state: Tensor | None = None,
        mask: Array | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        """The states (B, T, width) after each row of x (B, T, in), from `state` or from zeros.

        The rows where `mask` (B, T) is False are skipped.
        """
        x = self.input(x)  # needs no state, so all the positions go through one product
        past = cache.past(self) if cache else []  # all that a GRU remembers is its last state
        state = past[0] if past else state
        if state is None:
            state = as_tensor(array_module(x.data).zeros((len(x), x.shape[-1] // 3)), like=x)
        mask = None if mask is None else on_device_of(x.data, mask)
        states = apply(ops.GRU, x, state, self.weight, mask=mask)
        if cache:
            past[:] = [states[:, -1]]
        return states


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

    supports_cache = True

    def __init__(self, width: int, window: int) -> None:
        self.weight = uniform(2 * width, window * width, limit=math.sqrt(3 / (window * width)))
        self.bias = constant(2 * width, value=0)

    def forward(
        self, x: Tensor, padding: tuple[int, int] = (0, 0), cache: Cache | None = None
    ) -> Tensor:
        """(..., T, D) -> (..., T, D), if `padding` adds window - 1 rows before and after x."""
        if cache:  # the last few inputs take the place of the zeros before x
            past, before = cache.extended(self, x), padding[0]
            x, past[0] = past[0], past[0][:, -before:]
            padding = (max(before - cache.position, 0), 0)
        return apply(ops.GatedConvolution, x, self.weight, self.bias, padding=padding)
