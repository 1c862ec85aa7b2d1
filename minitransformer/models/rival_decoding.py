"""The rivals, one token at a time, for B sentences with W hypotheses each. See decoding.py.

The Transformer's cache grows with every token. What these two keep of the past has a fixed size.
"""

from functools import partial

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of
from minitransformer.models.alternatives.convolutional import WINDOW, Convolutional
from minitransformer.models.alternatives.recurrent import Recurrent
from minitransformer.nn import functional as F


class RivalDecoder:
    def __init__(self, attentions: list[nn.MultiHeadAttention], memory: Tensor, mask: Array):
        self.attentions, self.memory_mask = attentions, mask
        self.memories = [attention.keys_and_values(memory) for attention in attentions]
        self.pasts: dict[int, Tensor] = {}  # for each layer: (B, W, ...)

    def _attend_to_memory(self, index: int, x: Tensor) -> Tensor:
        """The W hypotheses of a sentence act as W queries to its one memory."""
        return self.attentions[index].attend(x, *self.memories[index], self.memory_mask)

    def select(self, sentences: np.ndarray, parents: np.ndarray) -> None:
        rows, parents = (
            on_device_of(self.memory_mask, sentences),
            on_device_of(self.memory_mask, parents),
        )
        self.pasts = {index: past[rows[:, None], parents] for index, past in self.pasts.items()}
        if len(sentences) < len(self.memory_mask):
            self.memories = [(k[rows], v[rows]) for k, v in self.memories]
            self.memory_mask = self.memory_mask[rows]


class RecurrentDecoder(RivalDecoder):
    """A layer's past is its state (B, W, D)."""

    def __init__(self, model: Recurrent, source: np.ndarray) -> None:
        memory, mask = model.encode(source)
        super().__init__([model.cross_attention], memory, mask)
        self.model, self.pasts[0] = model, model.first_state(memory)[:, None]

    def step(self, tokens: np.ndarray) -> Array:
        model = self.model
        x = self._advance(0, model.embed(tokens))  # (B, W, D), as in Recurrent.decode
        x = x + self._attend_to_memory(0, x)
        for index in range(1, len(model.decoder)):
            x = x + self._advance(index, x)
        return model.logits(model.decoder_norm(x)).data

    def _advance(self, index: int, x: Tensor) -> Tensor:
        width = x.shape[-1]  # each hypothesis is a sentence of one new token
        state = self.pasts[index].reshape(-1, width) if index in self.pasts else None
        state = self.model.decoder[index](x.reshape(-1, 1, width), state)
        self.pasts[index] = state.reshape(x.shape)
        return self.pasts[index]


class ConvolutionalDecoder(RivalDecoder):
    """A layer's past is the last few inputs of its convolution (B, W, WINDOW - 1, D)."""

    def __init__(self, model: Convolutional, source: np.ndarray) -> None:
        super().__init__([layer.cross_attention for layer in model.decoder], *model.encode(source))
        self.model, self.position = model, 0

    def step(self, tokens: np.ndarray) -> Array:
        model = self.model
        x = model.embed(tokens[..., None], start=self.position)[:, :, 0]  # (B, W, D)
        for index, layer in enumerate(model.decoder):  # as in ConvolutionalDecoderLayer.forward
            x = layer.around_convolution(x, partial(self._convolve, index))
            x = layer.around_cross(x, partial(self._attend_to_memory, index))
        self.position += 1
        return model.logits(model.decoder_norm(x) if model.decoder_norm else x).data

    def _convolve(self, index: int, x: Tensor) -> Tensor:
        rows = x[:, :, None]  # (B, W, 1, D)
        if index in self.pasts:
            rows = F.concatenate([self.pasts[index], rows], axis=-2)
        self.pasts[index] = rows[:, :, 1 - WINDOW :]
        missing = WINDOW - rows.shape[-2]  # at the start of a sentence
        return self.model.decoder[index].convolution(rows, (missing, 0))[:, :, 0]
