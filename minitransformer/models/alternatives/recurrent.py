"""A GRU encoder-decoder with the additive attention of Bahdanau et al. (2015).

A sentence of T tokens takes T steps, one after another, and so does the longest path between two
of its tokens. Order needs no encoding: it is the order of the steps.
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
from minitransformer.models.variants import attention_for, require_architecture, without_positions
from minitransformer.nn.variants.layers import GRU, BidirectionalGRU


class Recurrent(Rival, nn.Module):
    """It is called as a `Transformer` is."""

    def __init__(self, config: Config) -> None:
        require_architecture(config, "recurrent")
        self.config, width = config, config.width
        self.embedding = nn.Embedding(config.vocab_size, width)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [BidirectionalGRU(width) for _ in range(config.encoder_layers)]
        self.bridge = nn.Linear(width, width)
        self.decoder = [GRU(width, width) for _ in range(config.decoder_layers)]
        self.cross_attention = attention_for(config, 0, cross=True)
        self.decoder_norm = nn.LayerNorm(width)  # the tied embedding needs states of size about 1

    def embed(self, ids: np.ndarray) -> Tensor:
        return self.dropout(without_positions(self.embedding(ids)))

    def encode(self, source: Any) -> tuple[Tensor, Array]:
        """The memory (B, S, D), and the mask (B, 1, 1, S) that hides its padding."""
        source = sentences("source", source)
        x = self.embed(source)
        mask = on_device_of(x.data, padding_mask(source))
        for layer in self.encoder:
            x = x + self.dropout(layer(x, mask[:, 0, 0]))
        return x, mask

    def first_state(self, memory: Tensor) -> Tensor:
        """(B, D). At the first token, the leftward GRUs have read the whole source."""
        return self.bridge(memory[:, 0]).tanh()

    def decode(self, target: Any, memory: Tensor, memory_mask: Array) -> Tensor:
        """The decoder's states (B, T, D). The first layer asks; the others read the answers."""
        x = self.decoder[0](self.embed(targets_for(memory, target)), self.first_state(memory))
        x = x + self.dropout(self.cross_attention(x, memory, memory_mask))
        for layer in self.decoder[1:]:
            x = x + self.dropout(layer(x))
        return self.decoder_norm(x)
