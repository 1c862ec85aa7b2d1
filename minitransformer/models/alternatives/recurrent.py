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
from minitransformer.models.encoder_decoder import EncoderDecoder, if_any, sentences, targets_for
from minitransformer.models.masks import padding_mask
from minitransformer.models.variants import require_architecture, without_positions
from minitransformer.nn.variants.attention import AdditiveAttention
from minitransformer.nn.variants.layers import GRU, BidirectionalGRU


class Recurrent(EncoderDecoder):
    """It is called as a `Transformer` is."""

    supports_cache = True

    def __init__(self, config: Config) -> None:
        require_architecture(config, "recurrent")
        self.config, width = config, config.width
        self.embedding = nn.Embedding(config.vocab_size, width)
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [BidirectionalGRU(width) for _ in range(config.encoder_layers)]
        self.bridge = nn.Linear(width, width)
        self.decoder = [GRU(width, width) for _ in range(config.decoder_layers)]
        sigmoid = config.attention_weights == "sigmoid"
        self.cross_attention = AdditiveAttention(*config.attention_shape(0), sigmoid=sigmoid)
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

    def decode(
        self, target: Any, memory: Tensor, memory_mask: Array, cache: nn.Cache | None = None
    ) -> Tensor:
        """The decoder's states (B, T, D). The first layer asks; the others read the answers."""
        x, cached = self.embed(targets_for(memory, target, cache)), if_any(cache)
        # At the source's first token, the leftward GRUs have read all of it.
        x = self.decoder[0](x, self.bridge(memory[:, 0]).tanh(), **cached)
        x = x + self.dropout(self.cross_attention(x, memory, memory_mask, **cached))
        for layer in self.decoder[1:]:
            x = x + self.dropout(layer(x, **cached))
        return self.decoder_norm(x)
