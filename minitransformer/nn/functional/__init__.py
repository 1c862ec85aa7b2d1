"""The layers as functions of tensors. Start at layers.py."""

from minitransformer.nn.functional.activations import gelu, log_softmax, sigmoid, silu, softmax
from minitransformer.nn.functional.joining import concatenate, stack, where
from minitransformer.nn.functional.layers import (
    attention,
    dropout,
    embedding,
    layer_norm,
    linear,
    linear_cross_entropy,
    positional_encoding,
    relu,
    residual_dropout,
)
from minitransformer.nn.functional.losses import cross_entropy
from minitransformer.nn.functional.modern import biased_attention, rms_norm, rotary
from minitransformer.nn.functional.positions import learned_frequencies, learned_positions
from minitransformer.nn.recording import record_attention
from minitransformer.ops.positions import sinusoidal_positions

__all__ = [
    "attention",
    "biased_attention",
    "concatenate",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "layer_norm",
    "learned_frequencies",
    "learned_positions",
    "linear",
    "linear_cross_entropy",
    "log_softmax",
    "positional_encoding",
    "record_attention",
    "relu",
    "residual_dropout",
    "rms_norm",
    "rotary",
    "sigmoid",
    "silu",
    "sinusoidal_positions",
    "softmax",
    "stack",
    "where",
]
