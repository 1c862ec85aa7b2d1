"""Modules with parameters. Their stateless forms are in `nn.functional`."""

from minitransformer.nn.attention import MultiHeadAttention
from minitransformer.nn.cache import Cache
from minitransformer.nn.layers import (
    Dropout,
    Embedding,
    FeedForward,
    LayerNorm,
    Linear,
    ReLU,
    Residual,
    Sequential,
)
from minitransformer.nn.module import Module, Parameter

__all__ = [
    "Cache",
    "Dropout",
    "Embedding",
    "FeedForward",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadAttention",
    "Parameter",
    "ReLU",
    "Residual",
    "Sequential",
]
