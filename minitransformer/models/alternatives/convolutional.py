"""An encoder-decoder of gated convolutions, after Gehring et al. (2017).

All positions run at once, as in the Transformer. But a layer sees only a window of neighbours, so
the path between two tokens takes more layers the further apart they are.
"""

from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of
from minitransformer.config import Config
from minitransformer.models.masks import padding_mask
from minitransformer.models.rival import Rival, targets_for
from minitransformer.models.transformer import sentences
from minitransformer.models.variants import attention_for, positions_for, require_architecture
from minitransformer.nn.variants.layers import GatedConvolution

WINDOW = 3
# The rows of zeros before and after a sentence.
CENTRED = (WINDOW // 2, WINDOW // 2)  # a token sees its neighbours on both sides,
CAUSAL = (WINDOW - 1, 0)  # or only those before it


class ConvolutionalEncoderLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.convolution = GatedConvolution(config.width, WINDOW)
        self.around_convolution = nn.Residual(config.width, config.dropout, config.norm)

    def forward(self, x: Tensor, mask: Array) -> Tensor:
        """(B, S, D) -> (B, S, D). Padding is zeroed, so it looks like the end of the array."""
        real = mask[:, 0, 0, :, None]  # (B, 1, 1, S) -> (B, S, 1)
        return self.around_convolution(x, lambda h: self.convolution(h * real, CENTRED))


class ConvolutionalDecoderLayer(nn.Module):
    def __init__(self, config: Config, index: int = 0) -> None:
        self.convolution = GatedConvolution(config.width, WINDOW)
        self.around_convolution = nn.Residual(config.width, config.dropout, config.norm)
        self.cross_attention = attention_for(config, index, cross=True)
        self.around_cross = nn.Residual(config.width, config.dropout, config.norm)

    def forward(self, x: Tensor, memory: Tensor, memory_mask: Array) -> Tensor:
        """x (B, T, D) and memory (B, S, D) -> (B, T, D)"""
        x = self.around_convolution(x, lambda h: self.convolution(h, CAUSAL))
        return self.around_cross(x, lambda h: self.cross_attention(h, memory, memory_mask))


class Convolutional(Rival, nn.Module):
    """It is called as a `Transformer` is."""

    def __init__(self, config: Config) -> None:
        require_architecture(config, "convolutional")
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.positions = positions_for(config)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [ConvolutionalEncoderLayer(config) for _ in range(config.encoder_layers)]
        self.decoder = [ConvolutionalDecoderLayer(config, i) for i in range(config.decoder_layers)]
        self.encoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None
        self.decoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None

    def embed(self, ids: np.ndarray, start: int = 0) -> Tensor:
        return self.dropout(self.positions(self.embedding(ids), start))

    def encode(self, source: Any) -> tuple[Tensor, Array]:
        """The memory (B, S, D), and the mask (B, 1, 1, S) that hides its padding."""
        source = sentences("source", source)
        x = self.embed(source)
        mask = on_device_of(x.data, padding_mask(source))
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x) if self.encoder_norm else x, mask

    def decode(self, target: Any, memory: Tensor, memory_mask: Array) -> Tensor:
        """The decoder's states (B, T, D)."""
        x = self.embed(targets_for(memory, target))
        for layer in self.decoder:
            x = layer(x, memory, memory_mask)
        return self.decoder_norm(x) if self.decoder_norm else x
