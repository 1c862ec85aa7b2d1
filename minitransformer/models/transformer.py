"""The encoder-decoder of "Attention Is All You Need" (Vaswani et al., 2017)."""

from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of
from minitransformer.config import Config
from minitransformer.models.encoder_decoder import EncoderDecoder, if_any, sentences, targets_for
from minitransformer.models.layers import DecoderLayer, EncoderLayer
from minitransformer.models.masks import causal_mask, padding_mask
from minitransformer.models.variants import other_positions, require_architecture
from minitransformer.nn import functional as F


class Transformer(EncoderDecoder):
    """model(source, target) gives logits (B, T, V), for token ids shaped (B, S) and (B, T)."""

    supports_cache = True

    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        require_architecture(config, "transformer")
        # One table embeds the source, embeds the target, and scores the output (section 3.4).
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.positions = other_positions(config) or F.positional_encoding
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [EncoderLayer(config, i) for i in range(config.encoder_layers)]
        self.decoder = [DecoderLayer(config, i) for i in range(config.decoder_layers)]
        # Pre-norm never normalises the residual path itself, so each stack ends with a norm.
        self.encoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None
        self.decoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None

    def embed(self, ids: np.ndarray, start: int = 0) -> Tensor:
        """(B, T) -> (B, T, D), for tokens at positions start, start + 1, ..."""
        return self.dropout(self.positions(self.embedding(ids), start))

    def encode(self, source: Any) -> tuple[Tensor, Array]:
        """The memory (B, S, D), and the mask (B, 1, 1, S) that hides its padding."""
        source = sentences("source", source)
        x = self.embed(source)
        mask = on_device_of(x.data, padding_mask(source))
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x) if self.encoder_norm else x, mask

    def decode(
        self, target: Any, memory: Tensor, memory_mask: Array, cache: nn.Cache | None = None
    ) -> Tensor:
        """The decoder's states (B, T, D). With a cache, `target` is only the newest token."""
        target = targets_for(memory, target, cache)
        if cache:  # which holds only the past, so there is nothing to mask
            x, mask = self.embed(target, cache.position), None
        else:  # padding comes last, so the causal mask already hides it from every real token
            x = self.embed(target)
            mask = on_device_of(x.data, causal_mask(target.shape[1]))
        for layer in self.decoder:
            x = layer(x, memory, mask, memory_mask, **if_any(cache))
        return self.decoder_norm(x) if self.decoder_norm else x
