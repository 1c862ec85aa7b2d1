"""The attention and the positions that a config asks for. By default they are the paper's."""

import math
from collections.abc import Callable

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import host_generator
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.nn import functional as F
from minitransformer.nn.variants.attention import AdditiveAttention, DotAttention, SignedAttention

OUR_ATTENTIONS = (nn.MultiHeadAttention, DotAttention, AdditiveAttention, SignedAttention)


def attention_for(config: Config, block: int, cross: bool = False) -> nn.MultiHeadAttention:
    shape = config.attention_shape(block)
    # A distance between a place in the target and a place in the source would mean nothing.
    rotary = config.positions == "rotary" and not cross
    if config.attention == "additive":
        return AdditiveAttention(*shape, sigmoid=config.attention_weights == "sigmoid")
    if config.attention == "signed":
        return SignedAttention(*shape, rotary=rotary)
    if config.attention == "dot" or rotary:
        return DotAttention(*shape, scaled=config.attention == "scaled_dot", rotary=rotary)
    return nn.MultiHeadAttention(*shape)


def positions_for(config: Config) -> Callable[[Tensor, int], Tensor]:
    """What scales embeddings (..., T, D) by √D and adds positions, given the first position."""
    if config.positions == "learned":
        return LearnedPositions(config.max_length + 1, config.width)  # with START or END
    return F.positional_encoding if config.positions == "sinusoidal" else without_positions


def without_positions(x: Tensor, start: int = 0) -> Tensor:
    return x * math.sqrt(x.shape[-1])


class LearnedPositions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        table = host_generator().standard_normal((length, width), np.float32)
        self.table = nn.Parameter(table * math.sqrt(0.5))  # as large as the sinusoids

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        return F.learned_positions(x, self.table, start)


def require_architecture(config: Config, architecture: str) -> None:
    if config.architecture != architecture:
        raise InputError(
            f"This config has architecture={config.architecture}, not {architecture}. "
            "models.build_model(config) builds the model that it describes."
        )
