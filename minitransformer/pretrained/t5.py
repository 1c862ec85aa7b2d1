"""T5 (Raffel et al., 2020): the paper's encoder-decoder, with RMSNorm and relative positions."""

import math
from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, on_device_of
from minitransformer.config import Config
from minitransformer.models import DecoderLayer, EncoderDecoder, EncoderLayer
from minitransformer.models.encoder_decoder import sentences, targets_for
from minitransformer.models.masks import causal_mask, padding_mask
from minitransformer.nn import functional as F
from minitransformer.nn.variants.modern import ACTIVATIONS, MLP, GatedMLP, PreNorm, RMSNorm
from minitransformer.pretrained.settings import Settings


class RelativeBias(nn.Module):
    """Each head learns a number for each bucket of distances, and adds it to those scores."""

    supports_cache = True

    def __init__(self, settings: Settings, both_ways: bool) -> None:
        buckets = settings.count("relative_attention_num_buckets", 32, least=4)
        self.table = nn.Embedding(buckets, settings.count("num_heads"))
        self.farthest = settings.count("relative_attention_max_distance", 128, buckets // 2 + 1)
        self.buckets, self.both_ways = buckets // 2 if both_ways else buckets, both_ways

    def forward(self, queries: int, keys: int) -> Tensor:
        """(H, T, S). With a cache, the T queries are the last of the S keys."""
        behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)  # (T, S)
        distance = np.abs(behind) if self.both_ways else np.maximum(behind, 0)
        # Half of the buckets hold one distance each. The others grow in a geometric series.
        near = self.buckets // 2
        share = np.log2(np.maximum(distance, near) / near) / math.log2(self.farthest / near)
        far = np.minimum(near + (share * (self.buckets - near)).astype(int), self.buckets - 1)
        ahead = self.buckets * (behind < 0) * self.both_ways  # these have buckets of their own
        return self.table(np.where(distance < near, distance, far) + ahead).transpose(2, 0, 1)


class T5Attention(nn.MultiHeadAttention):
    """No projection has a bias, and the scores are not divided by √K."""

    supports_cache = True

    def __init__(self, width: int, heads: int, head_width: int, bias: RelativeBias | None) -> None:
        self.heads, self.bias, inner = heads, bias, heads * head_width
        self.query, self.key, self.value = (nn.Linear(width, inner, bias=False) for _ in range(3))
        self.output = nn.Linear(inner, width, bias=False)

    def attend(self, x: Tensor, k: Tensor, v: Tensor, mask: Array | None = None) -> Tensor:
        q = self.split_heads(self.query(x) * math.sqrt(k.shape[-1]))  # attention takes √K away
        if self.bias is None:
            return self.output(self.merge_heads(F.attention(q, k, v, mask)))
        bias = self.bias(q.shape[-2], k.shape[-2])
        return self.output(self.merge_heads(F.biased_attention(q, k, v, bias, mask)))


def norm(settings: Settings) -> RMSNorm:
    return RMSNorm(settings.count("d_model"), settings.number("layer_norm_epsilon", 1e-6))


def feed_forward(config: Config, settings: Settings) -> Any:
    kind = settings.choice("feed_forward_proj", "relu", *ACTIVATIONS, "gated-gelu", "gated-silu")
    activation = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    activation = settings.choice("dense_act_fn", activation, *ACTIVATIONS)
    if settings.flag("is_gated_act", kind.startswith("gated-")):  # as in T5 1.1 and Flan-T5
        return GatedMLP(config.width, config.feed_forward, activation)
    return MLP(config.width, config.feed_forward, activation, bias=False)


class T5EncoderLayer(EncoderLayer):
    """The paper's layer, with other parts. Its `forward` is the paper's too."""

    supports_cache = True

    def __init__(self, config: Config, settings: Settings, bias: RelativeBias) -> None:
        self.self_attention = T5Attention(*config.attention_shape(0), bias)
        self.around_self = PreNorm(norm(settings), config.dropout)
        self.feed_forward = feed_forward(config, settings)
        self.around_feed_forward = PreNorm(norm(settings), config.dropout)


class T5DecoderLayer(DecoderLayer):
    supports_cache = True

    def __init__(self, config: Config, settings: Settings, bias: RelativeBias) -> None:
        self.self_attention = T5Attention(*config.attention_shape(0), bias)
        self.around_self = PreNorm(norm(settings), config.dropout)
        self.cross_attention = T5Attention(*config.attention_shape(0), bias=None)
        self.around_cross = PreNorm(norm(settings), config.dropout)
        self.feed_forward = feed_forward(config, settings)
        self.around_feed_forward = PreNorm(norm(settings), config.dropout)


class T5(EncoderDecoder):
    """Nothing is added to the embeddings. A target starts with 0, which also stands for padding."""

    supports_cache = True

    def __init__(self, settings: Settings, dropout: float = 0.0) -> None:
        settings.require(pad_token_id=0, decoder_start_token_id=0, is_encoder_decoder=True)
        self.config = config = Config(
            vocab_size=settings.count("vocab_size"),
            width=settings.count("d_model"),
            heads=settings.count("num_heads"),
            head_width=settings.count("d_kv", 64),
            feed_forward=settings.count("d_ff", 2048),
            encoder_layers=settings.layers("num_layers"),
            decoder_layers=settings.layers("num_decoder_layers", settings.layers("num_layers")),
            max_length=settings.count("n_positions", 512),
            norm="pre",
            positions="none",
            dropout=dropout,
        )
        tied = settings.flag("tie_word_embeddings", True)
        self.scale = config.width**-0.5 if settings.flag("scale_decoder_outputs", tied) else 1.0
        self.embedding, self.input_embedding = settings.embeddings(config, tied)
        self.dropout = nn.Dropout(dropout)
        self.encoder_bias = bias = RelativeBias(settings, both_ways=True)  # one for all the layers
        self.encoder = [
            T5EncoderLayer(config, settings, bias) for _ in range(config.encoder_layers)
        ]
        self.decoder_bias = bias = RelativeBias(settings, both_ways=False)
        self.decoder = [
            T5DecoderLayer(config, settings, bias) for _ in range(config.decoder_layers)
        ]
        self.encoder_norm, self.decoder_norm = norm(settings), norm(settings)

    def encode(self, source: Any) -> tuple[Tensor, Array]:
        """The memory (B, S, D), and the mask (B, 1, 1, S) that hides its padding."""
        source = sentences("source", source)
        x = self.dropout(self.input_embedding(source))
        mask = on_device_of(x.data, padding_mask(source))
        for layer in self.encoder:
            x = layer(x, mask)
        return self.dropout(self.encoder_norm(x)), mask

    def decode(
        self, target: Any, memory: Tensor, memory_mask: Array, cache: nn.Cache | None = None
    ) -> Tensor:
        """The decoder's states (B, T, D). With a cache, `target` is only the newest token."""
        target = targets_for(memory, target, cache)
        x = self.dropout(self.input_embedding(target))
        mask = None if cache else on_device_of(x.data, causal_mask(target.shape[1]))
        for layer in self.decoder:
            x = layer(x, memory, mask, memory_mask, cache)
        return self.dropout(self.decoder_norm(x)) * self.scale

    # Our name for each part, and the checkpoint's. {} is the layer's number.
    INPUT, OUTPUT = "shared", "lm_head"
    NAMES = {
        "encoder_bias.table": "encoder.block.0.layer.0.SelfAttention.relative_attention_bias",
        "encoder.{}.self_attention": "encoder.block.{}.layer.0.SelfAttention",
        "encoder.{}.around_self.norm": "encoder.block.{}.layer.0.layer_norm",
        "encoder.{}.feed_forward": "encoder.block.{}.layer.1.DenseReluDense",
        "encoder.{}.around_feed_forward.norm": "encoder.block.{}.layer.1.layer_norm",
        "encoder_norm": "encoder.final_layer_norm",
        "decoder_bias.table": "decoder.block.0.layer.0.SelfAttention.relative_attention_bias",
        "decoder.{}.self_attention": "decoder.block.{}.layer.0.SelfAttention",
        "decoder.{}.around_self.norm": "decoder.block.{}.layer.0.layer_norm",
        "decoder.{}.cross_attention": "decoder.block.{}.layer.1.EncDecAttention",
        "decoder.{}.around_cross.norm": "decoder.block.{}.layer.1.layer_norm",
        "decoder.{}.feed_forward": "decoder.block.{}.layer.2.DenseReluDense",
        "decoder.{}.around_feed_forward.norm": "decoder.block.{}.layer.2.layer_norm",
        "decoder_norm": "decoder.final_layer_norm",
    }
    UNUSED = ("embed_tokens.weight", "EncDecAttention.relative_attention_bias.weight")

    @property
    def LINEAR(self) -> dict[str, str]:
        expand = "wi_1" if isinstance(self.encoder[0].feed_forward, GatedMLP) else "wi"
        attention = {"query": "q", "key": "k", "value": "v", "output": "o"}
        return attention | {"gate": "wi_0", "expand": expand, "contract": "wo"}

    def arranged(self, name: str, stored: np.ndarray) -> np.ndarray:
        """The checkpoint lays out every weight as we do."""
        return stored
