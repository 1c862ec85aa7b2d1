"""The encoder-decoder of "Attention Is All You Need"."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Config:
    vocab_size: int  # V
    width: int  # D
    heads: int  # H
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    dropout: float
    norm, head_width, block_heads = "post", None, None  # as in the paper, so K is D / H

    # if used
    def attention_shape(self, index):
        return self.width, self.heads, self.width // self.heads


from exercises.make_masks import make_masks


def padding_mask(ids):
    return make_masks(np.asarray(ids), 1)[0][:, None]  # (B, 1, 1, S): the same for every head


def causal_mask(length):
    return make_masks(np.ones((1, 1), int), length)[1]  # (T, T), whatever the source


from exercises.encoder_layer import MyEncoderLayer
from exercises.decoder_layer import MyDecoderLayer

EncoderLayer, DecoderLayer = MyEncoderLayer, MyDecoderLayer

from exercises.transformer import MyTransformer
