"""GPT-2 (Radford et al., 2019): a pre-norm decoder alone, with learned positions and GELU."""

from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import on_device_of
from minitransformer.config import Config
from minitransformer.models import DecoderOnly, EncoderLayer, causal_mask
from minitransformer.models.encoder_decoder import if_any, sentences
from minitransformer.nn.variants.modern import ACTIVATIONS, MLP, PreNorm
from minitransformer.ops.learned_positions import table_rows
from minitransformer.pretrained.settings import Settings


def norm(settings: Settings) -> nn.LayerNorm:
    return nn.LayerNorm(settings.count("n_embd"), settings.number("layer_norm_epsilon", 1e-5))


class GPT2Layer(EncoderLayer):
    """The paper's layer, with other parts. Its `forward` is the paper's too."""

    supports_cache = True

    def __init__(self, config: Config, settings: Settings) -> None:
        activation = settings.choice("activation_function", "gelu_new", *ACTIVATIONS)
        self.self_attention = nn.MultiHeadAttention(config.width, config.heads)
        self.self_attention.key = nn.Linear(config.width, config.width)  # with a bias, unlike ours
        self.around_self = PreNorm(norm(settings), config.dropout)
        self.feed_forward: Any = MLP(config.width, config.feed_forward, activation)
        self.around_feed_forward = PreNorm(norm(settings), config.dropout)


class GPT2(DecoderOnly):
    """model(ids) gives logits (B, T, V) for token ids (B, T)."""

    supports_cache = True

    def __init__(self, settings: Settings, dropout: float = 0.0) -> None:
        settings.require(
            scale_attn_weights=True,
            scale_attn_by_inverse_layer_idx=False,
            add_cross_attention=False,
        )
        self.config = config = Config(
            architecture="decoder_only",
            vocab_size=settings.count("vocab_size"),
            width=settings.count("n_embd"),
            heads=settings.count("n_head"),
            feed_forward=settings.count("n_inner", 4 * settings.count("n_embd")),
            decoder_layers=settings.layers("n_layer"),
            max_length=settings.count("n_positions", 1024),
            norm="pre",
            positions="learned",
            dropout=dropout,
        )
        tied = settings.flag("tie_word_embeddings", True)
        self.embedding, self.input_embedding = settings.embeddings(config, tied)
        self.positions: Any = nn.Embedding(config.max_length, config.width)
        self.dropout = nn.Dropout(dropout)
        self.decoder = [GPT2Layer(config, settings) for _ in range(config.decoder_layers)]
        self.decoder_norm: nn.LayerNorm = norm(settings)

    def decode(self, ids: Any, cache: nn.Cache | None = None) -> Tensor:
        """The states (B, T, D). With a cache, `ids` are the tokens that follow those in it."""
        ids, start = sentences("ids", ids), cache.position if cache else 0
        places = np.r_[table_rows(self.config.max_length, start, ids.shape[1])]  # (T,)
        x = self.dropout(self.input_embedding(ids) + self.positions(places))  # with no √D
        mask = on_device_of(x.data, causal_mask(start + ids.shape[1])[start:])
        for layer in self.decoder:
            x = layer(x, mask, **if_any(cache))
        return self.decoder_norm(x)

    # Our name for each part, and the checkpoint's. {} is the layer's number.
    INPUT, OUTPUT = "wte", "lm_head"
    NAMES = {
        "positions": "wpe",
        "decoder.{}.self_attention": "h.{}.attn",
        "decoder.{}.around_self.norm": "h.{}.ln_1",
        "decoder.{}.feed_forward": "h.{}.mlp",
        "decoder.{}.around_feed_forward.norm": "h.{}.ln_2",
        "decoder_norm": "ln_f",
    }
    LINEAR = {
        **dict.fromkeys(["query", "key", "value"], "c_attn"),
        **{"output": "c_proj", "expand": "c_fc", "contract": "c_proj"},
    }
    UNUSED = (".attn.bias", ".attn.masked_bias")  # the causal mask, which old checkpoints hold

    def arranged(self, name: str, stored: np.ndarray) -> np.ndarray:
        """Its matrices are (in, out), and one of them holds the queries, keys and values."""
        part = name.split(".")[-2]
        if self.LINEAR.get(part) == "c_attn":
            stored = np.split(stored, 3, axis=-1)[list(self.LINEAR).index(part)]
        return stored.T if part in self.LINEAR else stored
