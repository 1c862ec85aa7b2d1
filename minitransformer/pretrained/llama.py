"""Llama (Touvron et al., 2023): a decoder with RMSNorm, rotary positions, SwiGLU, grouped keys."""

from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import on_device_of
from minitransformer.config import Config
from minitransformer.models import DecoderOnly, EncoderLayer, causal_mask
from minitransformer.models.encoder_decoder import sentences
from minitransformer.nn.variants.modern import (
    ACTIVATIONS,
    GatedMLP,
    GroupedAttention,
    PreNorm,
    RMSNorm,
)
from minitransformer.pretrained.settings import Settings

CONTEXT = 2048  # unless --max-length raises it, since attention's memory grows with its square


def norm(settings: Settings) -> Any:
    return RMSNorm(settings.count("hidden_size"), settings.number("rms_norm_eps", 1e-6))


def rotary_base(settings: Settings) -> float:
    """Older configs have rope_theta and rope_scaling. Newer ones have both in rope_parameters."""
    base = settings.number("rope_theta", 10000.0)
    for rope in map(settings.section, ("rope_scaling", "rope_parameters")):
        rope.require(rope_type="default", type="default", partial_rotary_factor=1)
        base = rope.number("rope_theta", base)
    return base


class LlamaLayer(EncoderLayer):
    """The paper's layer, with other parts. Its `forward` is the paper's too."""

    supports_cache = True

    def __init__(self, config: Config, settings: Settings) -> None:
        groups, base = settings.count("num_key_value_heads", config.heads), rotary_base(settings)
        activation = settings.choice("hidden_act", "silu", *ACTIVATIONS)
        self.self_attention = GroupedAttention(*config.attention_shape(0), groups, base)
        self.around_self = PreNorm(norm(settings), config.dropout)
        self.feed_forward: Any = GatedMLP(config.width, config.feed_forward, activation)
        self.around_feed_forward = PreNorm(norm(settings), config.dropout)


class Llama(DecoderOnly):
    """model(ids) gives logits (B, T, V) for token ids (B, T). No layer has a bias."""

    supports_cache = True

    def __init__(self, settings: Settings, dropout: float = 0.0) -> None:
        settings.require(
            attention_bias=False, mlp_bias=False, rope_interleaved=False, partial_rotary_factor=1
        )
        width, heads = settings.count("hidden_size"), settings.count("num_attention_heads")
        self.config = config = Config(
            architecture="decoder_only",
            vocab_size=settings.count("vocab_size"),
            width=width,
            heads=heads,
            head_width=settings.count("head_dim", width // heads),
            feed_forward=settings.count("intermediate_size"),
            decoder_layers=settings.layers("num_hidden_layers"),
            max_length=min(settings.count("max_position_embeddings", CONTEXT), CONTEXT),
            norm="pre",
            positions="rotary",
            dropout=dropout,
        )
        tied = settings.flag("tie_word_embeddings", False)
        self.embedding, self.input_embedding = settings.embeddings(config, tied)
        self.decoder = [LlamaLayer(config, settings) for _ in range(config.decoder_layers)]
        self.decoder_norm: Any = norm(settings)

    def decode(self, ids: Any, cache: nn.Cache | None = None) -> Tensor:
        """The states (B, T, D). With a cache, `ids` are the tokens that follow those in it."""
        ids, start = sentences("ids", ids), cache.position if cache else 0
        x = self.input_embedding(ids)  # positions come in later, inside each attention
        mask = on_device_of(x.data, causal_mask(start + ids.shape[1])[start:])
        for layer in self.decoder:
            x = layer(x, mask, cache)
        return self.decoder_norm(x)

    # Our name for each part, and the checkpoint's. {} is the layer's number.
    INPUT, OUTPUT = "embed_tokens", "lm_head"
    NAMES = {
        "decoder.{}.self_attention": "layers.{}.self_attn",
        "decoder.{}.around_self.norm": "layers.{}.input_layernorm",
        "decoder.{}.feed_forward": "layers.{}.mlp",
        "decoder.{}.around_feed_forward.norm": "layers.{}.post_attention_layernorm",
        "decoder_norm": "norm",
    }
    LINEAR = {
        **{"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "o_proj"},
        **{"gate": "gate_proj", "expand": "up_proj", "contract": "down_proj"},
    }
    UNUSED = ("rotary_emb.inv_freq",)

    def arranged(self, name: str, stored: np.ndarray) -> np.ndarray:
        """It turns column i of a head with column i + K / 2, and we turn neighbours.

        So we put those rows side by side. In both q and k, that leaves each q · k as it was.
        """
        if not name.endswith(("query.weight", "key.weight")):
            return stored
        halves = stored.reshape(-1, 2, self.config.attention_shape(0)[2] // 2, stored.shape[-1])
        return halves.swapaxes(1, 2).reshape(stored.shape)
