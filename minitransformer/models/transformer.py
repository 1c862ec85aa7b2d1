"""The encoder-decoder of "Attention Is All You Need" (Vaswani et al., 2017)."""

from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of, to_host
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.models.layers import DecoderLayer, EncoderLayer
from minitransformer.models.masks import causal_mask, padding_mask
from minitransformer.models.variants import positions_for, require_architecture
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD


class Transformer(nn.Module):
    """Token ids come as NumPy arrays on any device: `source` (B, S) and `target` (B, T).

    Short sentences end in PAD. A source ends with END. A target starts with START.
    """

    def __init__(self, config: Config | None = None) -> None:
        self.config = config = config or Config()
        require_architecture(config, "transformer")
        # One table embeds the source, embeds the target, and scores the output (section 3.4).
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.positions = positions_for(config)  # by default F.positional_encoding
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [EncoderLayer(config, i) for i in range(config.encoder_layers)]
        self.decoder = [DecoderLayer(config, i) for i in range(config.decoder_layers)]
        # Pre-norm never normalises the residual path itself, so each stack ends with a norm.
        self.encoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None
        self.decoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None

    def forward(self, source: Any, target: Any) -> Tensor:
        """Logits (B, T, V). Those at position t score the token that follows target[:, t]."""
        return self.logits(self.decode(target, *self.encode(source)))

    def loss(self, source: Any, target: Any, label_smoothing: float = 0.0) -> Tensor:
        """The cross-entropy, summed over the tokens of `target` after START, up to its END."""
        target = sentences("target", target)
        # Teacher forcing: the decoder reads the true sentence, shifted right by one place.
        states = self.decode(target[:, :-1], *self.encode(source))  # (B, T, D)
        states, wanted = states.reshape(-1, self.config.width), target[:, 1:].reshape(-1)
        (real,) = np.nonzero(wanted != PAD)  # padding gets no logits
        if len(real) < len(wanted):
            states, wanted = states[real], wanted[real]
        return F.linear_cross_entropy(states, self.embedding.weight, wanted, label_smoothing)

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

    def decode(self, target: Any, memory: Tensor, memory_mask: Array) -> Tensor:
        """The decoder's states (B, T, D)."""
        target = sentences("target", target)
        if len(target) != len(memory):
            raise InputError(f"There are {len(memory)} sources but {len(target)} targets.")
        x = self.embed(target)
        # Padding comes last, so the causal mask already hides it from every real token.
        mask = on_device_of(x.data, causal_mask(target.shape[1]))
        for layer in self.decoder:
            x = layer(x, memory, mask, memory_mask)
        return self.decoder_norm(x) if self.decoder_norm else x

    def logits(self, states: Tensor) -> Tensor:
        """(..., D) -> (..., V): each state's dot product with every token's embedding."""
        return F.linear(states, self.embedding.weight)


def sentences(name: str, ids: Any) -> np.ndarray:
    """`ids` as a (B, length) array on the host."""
    ids = to_host(ids)
    if ids.ndim != 2 or ids.size == 0:
        raise InputError(f"{name} must be token ids shaped (batch, length), not {ids.shape}.")
    return ids
