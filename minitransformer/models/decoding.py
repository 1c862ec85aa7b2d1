"""Running the decoder one token at a time, for B sentences with W hypotheses each.

The decoders hold all that changes from step to step, so the model itself keeps nothing.
"""

from functools import partial
from typing import Protocol

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of
from minitransformer.models.alternatives.convolutional import Convolutional
from minitransformer.models.alternatives.recurrent import Recurrent
from minitransformer.models.building import Model
from minitransformer.models.layers import DecoderLayer
from minitransformer.models.rival_decoding import ConvolutionalDecoder, RecurrentDecoder
from minitransformer.models.transformer import Transformer
from minitransformer.models.variants import OUR_ATTENTIONS
from minitransformer.nn import functional as F


class Decoder(Protocol):
    def step(self, tokens: np.ndarray) -> Array:
        """Append `tokens` (B, W) to the hypotheses; return the next token's logits (B, W, V)."""

    def select(self, sentences: np.ndarray, parents: np.ndarray) -> None:
        """Keep only `sentences` (B',), and of each the hypotheses `parents` (B', W')."""


def start_decoding(model: Model, source: np.ndarray, cache: bool = True) -> Decoder:
    """A decoder with one empty hypothesis for each sentence of `source` (B, S)."""
    # A cache retraces our own decoder, so it cannot stand in for one that a user wrote.
    if cache and type(model) is Transformer and all(map(_is_our_layer, model.decoder)):
        return CachedDecoder(model, source)
    if cache and type(model) is Recurrent:
        return RecurrentDecoder(model, source)
    if cache and type(model) is Convolutional:
        ours = _are_ours(*(layer.cross_attention for layer in model.decoder))
        return (ConvolutionalDecoder if ours else PlainDecoder)(model, source)
    return PlainDecoder(model, source)


class PlainDecoder:
    """Runs the whole prefix again at each step: T²/2 positions for a sentence of T tokens."""

    def __init__(self, model: Model, source: np.ndarray) -> None:
        self.model = model
        self.memory, self.memory_mask = model.encode(source)
        self.prefixes = np.zeros((len(source), 1, 0), int)  # (B, W, t)
        self.owners = np.arange(len(source))  # (B,): the row of the memory for each sentence

    def step(self, tokens: np.ndarray) -> Array:
        self.prefixes = np.concatenate([self.prefixes, tokens[..., None]], axis=-1)
        rows = np.repeat(self.owners, tokens.shape[1])  # (B W,)
        target = self.prefixes.reshape(len(rows), -1)  # (B W, t)
        states = self.model.decode(target, self.memory[rows], self.memory_mask[rows])
        return self.model.logits(states[:, -1]).data.reshape(*tokens.shape, -1)

    def select(self, sentences: np.ndarray, parents: np.ndarray) -> None:
        self.prefixes = self.prefixes[sentences[:, None], parents]
        self.owners = self.owners[sentences]


class CachedDecoder:
    """Runs only the newest position. The causal mask means that earlier ones never change."""

    def __init__(self, model: Transformer, source: np.ndarray) -> None:
        self.model, self.position = model, 0
        memory, self.memory_mask = model.encode(source)
        # For each layer: the keys and values of the memory (B, H, S, K), which hypotheses share,
        self.memories = [layer.cross_attention.keys_and_values(memory) for layer in model.decoder]
        # and those of each hypothesis's own tokens so far (B, W, H, t, K).
        self.pasts: dict[int, tuple[Tensor, Tensor]] = {}

    def step(self, tokens: np.ndarray) -> Array:
        model = self.model
        x = model.embed(tokens[..., None], start=self.position)[:, :, 0]  # (B, W, D)
        for index, layer in enumerate(model.decoder):  # as in DecoderLayer.forward
            x = layer.around_self(x, partial(self._attend_to_past, index))
            x = layer.around_cross(x, partial(self._attend_to_memory, index))
            x = layer.around_feed_forward(x, layer.feed_forward)
        self.position += 1
        return model.logits(model.decoder_norm(x) if model.decoder_norm else x).data

    def _attend_to_past(self, index: int, x: Tensor) -> Tensor:
        attention = self.model.decoder[index].self_attention
        x = x[:, :, None]  # (B, W, 1, D): each hypothesis is a sequence of one new token
        k, v = attention.keys_and_values(x)
        if index in self.pasts:
            past_k, past_v = self.pasts[index]
            k, v = F.concatenate([past_k, k], axis=-2), F.concatenate([past_v, v], axis=-2)
        self.pasts[index] = k, v
        return attention.attend(x, k, v)[:, :, 0]  # no mask: there is no future in the cache

    def _attend_to_memory(self, index: int, x: Tensor) -> Tensor:
        attention = self.model.decoder[index].cross_attention
        # The W hypotheses of a sentence act as W queries to its one memory.
        return attention.attend(x, *self.memories[index], self.memory_mask)

    def select(self, sentences: np.ndarray, parents: np.ndarray) -> None:
        rows, parents = (
            on_device_of(self.memory_mask, sentences),
            on_device_of(self.memory_mask, parents),
        )
        kept = (rows[:, None], parents)
        self.pasts = {index: (k[kept], v[kept]) for index, (k, v) in self.pasts.items()}
        if len(sentences) < len(self.memory_mask):
            self.memories = [(k[rows], v[rows]) for k, v in self.memories]
            self.memory_mask = self.memory_mask[rows]


def _is_our_layer(layer: DecoderLayer) -> bool:
    return type(layer) is DecoderLayer and _are_ours(layer.self_attention, layer.cross_attention)


def _are_ours(*attentions: object) -> bool:
    return all(type(attention) in OUR_ATTENTIONS for attention in attentions)
