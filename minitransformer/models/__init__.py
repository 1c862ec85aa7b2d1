"""The Transformer: start at transformer.py. Other architectures are in alternatives/."""

from minitransformer.models.building import build_model
from minitransformer.models.decoder_only import DecoderOnly
from minitransformer.models.encoder_decoder import EncoderDecoder
from minitransformer.models.layers import DecoderLayer, EncoderLayer
from minitransformer.models.masks import causal_mask, padding_mask
from minitransformer.models.transformer import Transformer

__all__ = [
    "DecoderLayer",
    "DecoderOnly",
    "EncoderDecoder",
    "EncoderLayer",
    "Transformer",
    "build_model",
    "causal_mask",
    "padding_mask",
]
