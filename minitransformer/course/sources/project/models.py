"""The encoder-decoder of "Attention Is All You Need"."""

from types import SimpleNamespace

import numpy as np


class Config(SimpleNamespace):
    """Give it vocab_size, width, heads, feed_forward, encoder_layers, decoder_layers, dropout."""

    norm, head_width = "post", None  # as in the paper, so K is D / H

    # if used
    block_heads = None

    # if used
    def attention_shape(self, index):  # D, H and K, which here are the same for every index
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
