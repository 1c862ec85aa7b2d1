"""What a config may ask for in place of the paper's parts. Each gives None for the paper's own."""

import math
from collections.abc import Callable
from contextvars import ContextVar

from minitransformer import nn
from minitransformer.autograd import Tensor, dispatch
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.nn import functional as F
from minitransformer.nn import initial
from minitransformer.nn.variants.attention import AdditiveAttention, DotAttention, SignedAttention

Sizes = tuple[int, int, int]  # D, H and K

as_stored = ContextVar("as_stored", default=False)  # while the model of a saved run is rebuilt


def other_attention(config: Config, shape: Sizes) -> nn.MultiHeadAttention | None:
    return _attention(config, shape, rotary=config.positions == "rotary")


def other_cross_attention(config: Config, shape: Sizes) -> nn.MultiHeadAttention | None:
    """Never rotary: a distance between places in the target and the source would mean nothing."""
    return _attention(config, shape, rotary=False)


def _attention(config: Config, shape: Sizes, rotary: bool) -> nn.MultiHeadAttention | None:
    if config.attention == "additive":
        return AdditiveAttention(*shape, sigmoid=config.attention_weights == "sigmoid")
    if config.attention == "signed":
        return SignedAttention(*shape, rotary=rotary)
    if config.attention == "dot":
        return DotAttention(*shape, scaled=False, rotary=rotary)
    if rotary and dispatch.is_overridden(nn.MultiHeadAttention) and not as_stored.get():
        raise InputError(
            "positions=rotary needs a self-attention of the library's, so your override of "
            "nn.MultiHeadAttention would replace only the cross-attention. Choose other positions. "
            "Or override ops.Attention, which is given q and k once they have been turned."
        )
    return DotAttention(*shape, scaled=True, rotary=True) if rotary else None


def other_positions(config: Config) -> Callable[[Tensor, int], Tensor] | None:
    """What scales embeddings (..., T, D) by √D and adds positions, given the first position."""
    if config.positions == "learned":
        return LearnedPositions(config.max_length + 1, config.width)  # with START or END
    return None if config.positions == "sinusoidal" else without_positions


def without_positions(x: Tensor, start: int = 0) -> Tensor:
    return x * math.sqrt(x.shape[-1])


class LearnedPositions(nn.Module):
    supports_cache = True

    def __init__(self, length: int, width: int) -> None:
        self.table = initial.normal(length, width, times=math.sqrt(0.5))  # as large as sinusoids

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        return F.learned_positions(x, self.table, start)


def require_architecture(config: Config, architecture: str) -> None:
    if config.architecture != architecture:
        raise InputError(
            f"This config has architecture={config.architecture}, not {architecture}. "
            "models.build_model(config) builds the model that it describes."
        )
