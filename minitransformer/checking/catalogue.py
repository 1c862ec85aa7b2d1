"""An example input for every op, layer and model: the rows of `minitransformer gradcheck`.

A new one takes one line here, and a test fails until it has it. The lengths of the axes differ
wherever they may, so that a mixed-up axis cannot hide.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minitransformer import models, nn, ops
from minitransformer.backend import seeded
from minitransformer.config import Config
from minitransformer.models import variants
from minitransformer.models.alternatives import convolutional, recurrent
from minitransformer.nn import lora
from minitransformer.nn.variants import attention as attention_variants
from minitransformer.nn.variants import layers as other_layers
from minitransformer.nn.variants import modern
from minitransformer.pretrained import gpt2, llama, t5
from minitransformer.pretrained.settings import Settings
from minitransformer.symbols import END, PAD, START


class Example:
    """The arguments of one `gradcheck`."""

    def __init__(self, target: Any, /, *inputs: Any, **keywords: Any) -> None:
        self.target, self.inputs, self.keywords = target, inputs, keywords


class Draw:
    """Random inputs: `x(2, 3)` is a normal array of that shape, times `scale`."""

    def __init__(self, seed: int = 0, scale: float = 1.0) -> None:
        self.rng, self.scale = np.random.default_rng(seed), scale

    def __call__(self, *shape: int) -> np.ndarray:
        return self.scale * self.rng.standard_normal(shape)

    def positive(self, *shape: int) -> np.ndarray:
        return self.scale * self.rng.uniform(0.5, 2.0, shape)

    def keep(self, *shape: int) -> np.ndarray:
        """A scaled dropout mask that drops exactly a quarter."""
        return self.rng.permutation(np.arange(np.prod(shape)) % 4 > 0).reshape(shape) / 0.75


SMALL = Config(vocab_size=11, width=8, heads=2, feed_forward=12, encoder_layers=2, decoder_layers=2)
SOURCE = np.array([[5, 6, 5, 7, END], [8, 9, END, PAD, PAD]])
TARGET = np.array([[START, 7, 7, END], [START, 10, END, PAD]])
IDS = np.array([[1, 4, 1], [0, 4, 2]])  # with repeats, and rows that are never used
CLASSES = np.array([2, 0, 4, 2])
MASK = np.array([[1, 1, 0, 0, 0], [1, 0, 1, 1, 0], [1, 1, 1, 1, 0]], bool)  # (T, S)
PADDING, CAUSAL = models.padding_mask(SOURCE), models.causal_mask(3)


def model(**settings: Any) -> Example:
    return Example(models.build_model(SMALL.with_settings(settings)), SOURCE, TARGET)


def variant(**settings: Any) -> Example:
    return model(encoder_layers=1, decoder_layers=1, **settings)


def language_model(**settings: Any) -> models.DecoderOnly:
    return models.DecoderOnly(SMALL.with_settings({"architecture": "decoder_only", **settings}))


def published(family: type) -> Any:
    """Each family reads its own names for the same few sizes."""
    sizes = {"vocab_size": 11, "d_model": 8, "d_kv": 3, "d_ff": 12, "num_heads": 2, "num_layers": 1}
    sizes |= {"n_embd": 8, "n_head": 2, "n_layer": 1, "n_positions": 5}
    sizes |= {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 50}
    return family(Settings(sizes))


def attention(x: Draw, module: nn.Module) -> Example:
    return Example(module, x(2, 3, 8), x(2, 5, 8), PADDING)


def residual(x: Draw, norm: str) -> Example:
    return Example(nn.Residual(4, 0.25, norm), x(2, 3, 4), lambda h: h.tanh())


# A row is named after its class. Any words after the name mark a variant.
# fmt: off
CATALOGUE: dict[str, Callable[[Draw], Example]] = {
    "ops.Add": lambda x: Example(ops.Add, x(2, 1, 4), x(3, 1)),
    "ops.Subtract": lambda x: Example(ops.Subtract, x(2, 1, 4), x(3, 1)),
    "ops.Multiply": lambda x: Example(ops.Multiply, x(2, 1, 4), x(3, 1)),
    "ops.Divide": lambda x: Example(ops.Divide, x(2, 1, 4), x.positive(3, 1)),
    "ops.Power": lambda x: Example(ops.Power, x.positive(2, 1, 4), x(3, 1)),
    "ops.MatMul": lambda x: Example(ops.MatMul, x(2, 3, 4), x(4, 5)),
    "ops.Exp": lambda x: Example(ops.Exp, x(3, 4)),
    "ops.Log": lambda x: Example(ops.Log, x.positive(3, 4)),
    "ops.Tanh": lambda x: Example(ops.Tanh, x(3, 4)),
    "ops.Sin": lambda x: Example(ops.Sin, x(3, 4)),
    "ops.Sum": lambda x: Example(ops.Sum, x(2, 3, 4), axis=1),
    "ops.Max": lambda x: Example(ops.Max, x(2, 3, 4), axis=1),
    "ops.Reshape": lambda x: Example(ops.Reshape, x(2, 3, 4), shape=(4, 6)),
    "ops.Transpose": lambda x: Example(ops.Transpose, x(2, 3, 4), axes=(1, -1, 0)),
    "ops.Index": lambda x: Example(ops.Index, x(5, 4), key=(IDS, slice(1, 3))),
    "ops.Concatenate": lambda x: Example(ops.Concatenate, x(2, 3), x(2, 1), x(2, 4), axis=1),
    "ops.MaskedFill": lambda x: Example(ops.MaskedFill, x(2, 3, 5), mask=MASK, value=-9.0),
    "ops.ReLU": lambda x: Example(ops.ReLU, x(3, 5)),
    "ops.Linear": lambda x: Example(ops.Linear, x(2, 3, 4), x(5, 4), x(5)),
    "ops.Linear without bias": lambda x: Example(ops.Linear, x(2, 3, 4), x(5, 4), None),
    "ops.Softmax": lambda x: Example(ops.Softmax, x(2, 3, 4)),
    "ops.Attention": lambda x: Example(ops.Attention, x(2, 3, 6), x(2, 5, 6), x(2, 5, 6)),
    "ops.Attention masked": lambda x: Example(
        ops.Attention, x(2, 3, 6), x(2, 5, 6), x(2, 5, 6), mask=MASK),
    "ops.SplitHeads": lambda x: Example(ops.SplitHeads, x(5, 3, 8), heads=2),
    "ops.MergeHeads": lambda x: Example(ops.MergeHeads, x(5, 2, 3, 4)),
    "ops.LayerNorm": lambda x: Example(ops.LayerNorm, x(2, 3, 4), x(4), x(4), eps=1e-5),
    "ops.Embedding": lambda x: Example(ops.Embedding, x(6, 4), ids=IDS),
    "ops.PositionalEncoding": lambda x: Example(ops.PositionalEncoding, x(2, 3, 5), start=1),
    "ops.LearnedPositions": lambda x: Example(ops.LearnedPositions, x(2, 3, 4), x(6, 4), start=1),
    "ops.LearnedFrequencies": lambda x: Example(ops.LearnedFrequencies, x(2, 4, 5), x(3), start=1),
    "ops.Dropout": lambda x: Example(ops.Dropout, x(3, 4), keep=x.keep(3, 4)),
    "ops.ResidualDropout": lambda x: Example(
        ops.ResidualDropout, x(3, 4), x(3, 4), keep=x.keep(3, 4)),
    "ops.CrossEntropy": lambda x: Example(
        ops.CrossEntropy, x(4, 5), targets=CLASSES, ignore_index=0, label_smoothing=0.1),
    "ops.LinearCrossEntropy": lambda x: Example(
        ops.LinearCrossEntropy, x(4, 3), x(5, 3), targets=CLASSES, label_smoothing=0.1),
    "ops.Sigmoid": lambda x: Example(ops.Sigmoid, x(3, 4)),
    "ops.SiLU": lambda x: Example(ops.SiLU, x(3, 4)),
    "ops.GELU": lambda x: Example(ops.GELU, x(3, 4)),
    "ops.TanhGELU": lambda x: Example(ops.TanhGELU, x(3, 4)),
    "ops.LogSoftmax": lambda x: Example(ops.LogSoftmax, x(2, 3, 4)),
    "ops.AdditiveScores": lambda x: Example(ops.AdditiveScores, x(2, 3, 4), x(2, 5, 4), x(2, 4)),
    "ops.Rotary": lambda x: Example(ops.Rotary, x(2, 3, 4), start=1),
    "ops.GRU": lambda x: Example(ops.GRU, x(3, 5, 6), x(3, 2), x(6, 2), mask=MASK),
    "ops.GatedConvolution": lambda x: Example(
        ops.GatedConvolution, x(2, 5, 3), x(4, 9), x(4), padding=(2, 1)),
    "ops.RMSNorm": lambda x: Example(ops.RMSNorm, x(2, 3, 4), x(4), eps=1e-6),
    "ops.SwiGLU": lambda x: Example(ops.SwiGLU, x(2, 3, 4), x(2, 3, 4)),
    "ops.RepeatHeads": lambda x: Example(ops.RepeatHeads, x(1, 2, 5, 4), times=3),
    "ops.RotaryWithBase": lambda x: Example(ops.RotaryWithBase, x(2, 3, 4), start=1, base=50.0),
    "ops.BiasedAttention": lambda x: Example(
        ops.BiasedAttention, x(2, 3, 6), x(2, 5, 6), x(2, 5, 6), x(3, 5), mask=MASK),
    "ops.LoRA": lambda x: Example(
        ops.LoRA, x(6, 3, 4), x(2, 4), x(5, 2), weight=x(5, 4), bias=x(5), scale=0.7),

    "nn.Linear": lambda x: Example(nn.Linear(4, 5), x(2, 3, 4)),
    "nn.Embedding": lambda x: Example(nn.Embedding(6, 4), IDS),
    "nn.LayerNorm": lambda x: Example(nn.LayerNorm(4), x(2, 3, 4)),
    "nn.ReLU": lambda x: Example(nn.ReLU(), x(3, 5)),
    "nn.Dropout": lambda x: Example(nn.Dropout(0.25), x(3, 5)),
    "nn.Sequential": lambda x: Example(nn.Sequential(nn.Linear(4, 5), nn.ReLU()), x(3, 4)),
    "nn.FeedForward": lambda x: Example(nn.FeedForward(4, 6), x(2, 3, 4)),
    "nn.Residual": lambda x: residual(x, "post"),
    "nn.Residual pre-norm": lambda x: residual(x, "pre"),
    "nn.MultiHeadAttention": lambda x: attention(x, nn.MultiHeadAttention(8, 2)),
    "nn.DotAttention": lambda x: attention(x, attention_variants.DotAttention(8, 2, 4)),
    "nn.AdditiveAttention": lambda x: attention(x, attention_variants.AdditiveAttention(8, 2, 3)),
    "nn.SignedAttention": lambda x: attention(x, attention_variants.SignedAttention(8, 2, 4)),
    "nn.GRU": lambda x: Example(other_layers.GRU(3, 4), x(2, 5, 3), x(2, 4)),
    "nn.BidirectionalGRU": lambda x: Example(
        other_layers.BidirectionalGRU(4), x(2, 5, 4), SOURCE != PAD),
    "nn.GatedConvolution": lambda x: Example(
        other_layers.GatedConvolution(4, 3), x(2, 5, 4), padding=(2, 0)),
    "nn.RMSNorm": lambda x: Example(modern.RMSNorm(4), x(2, 3, 4)),
    "nn.PreNorm": lambda x: Example(
        modern.PreNorm(modern.RMSNorm(4), 0.25), x(2, 3, 4), lambda h: h.tanh()),
    "nn.MLP": lambda x: Example(modern.MLP(4, 6, "gelu_new"), x(2, 3, 4)),
    "nn.GatedMLP": lambda x: Example(modern.GatedMLP(4, 6), x(2, 3, 4)),
    "nn.GroupedAttention": lambda x: attention(x, modern.GroupedAttention(8, 4, 2, 2, base=50.0)),
    "nn.LoRALinear": lambda x: Example(lora.LoRALinear(nn.Linear(4, 5), 2), x(6, 3, 4)),

    "models.EncoderLayer": lambda x: Example(models.EncoderLayer(SMALL), x(2, 5, 8), PADDING),
    "models.DecoderLayer": lambda x: Example(
        models.DecoderLayer(SMALL), x(2, 3, 8), x(2, 5, 8), CAUSAL, PADDING),
    "models.Transformer": lambda x: model(),
    "models.Transformer pre-norm": lambda x: model(norm="pre"),
    "models.Transformer loss": lambda x: Example(
        models.Transformer(SMALL).loss, SOURCE, TARGET, label_smoothing=0.1),
    "models.Transformer dot": lambda x: variant(attention="dot"),
    "models.Transformer additive": lambda x: variant(attention="additive"),
    "models.Transformer sigmoid": lambda x: variant(
        attention="additive", attention_weights="sigmoid"),
    "models.Transformer signed": lambda x: variant(attention="signed"),
    "models.Transformer learned": lambda x: variant(positions="learned", max_length=5),
    "models.Transformer rotary": lambda x: variant(positions="rotary"),
    "models.Transformer no positions": lambda x: variant(positions="none"),
    "models.LearnedPositions": lambda x: Example(variants.LearnedPositions(6, 4), x(2, 3, 4), 1),
    "models.Recurrent": lambda x: model(architecture="recurrent"),
    "models.ConvolutionalEncoderLayer": lambda x: Example(
        convolutional.ConvolutionalEncoderLayer(SMALL), x(2, 5, 8), PADDING),
    "models.ConvolutionalDecoderLayer": lambda x: Example(
        convolutional.ConvolutionalDecoderLayer(SMALL), x(2, 3, 8), x(2, 5, 8), CAUSAL, PADDING),
    "models.Convolutional": lambda x: variant(architecture="convolutional"),
    "models.DecoderOnly": lambda x: Example(language_model(), IDS),
    "models.DecoderOnly loss": lambda x: Example(
        language_model(norm="pre", positions="rotary").loss, IDS, label_smoothing=0.1),
    "models.RelativeBias": lambda x: Example(published(t5.T5).encoder_bias, 3, 5),
    "models.T5Attention": lambda x: attention(x, published(t5.T5).encoder[0].self_attention),
    "models.T5EncoderLayer": lambda x: Example(published(t5.T5).encoder[0], x(2, 5, 8), PADDING),
    "models.T5DecoderLayer": lambda x: Example(
        published(t5.T5).decoder[0], x(2, 3, 8), x(2, 5, 8), CAUSAL, PADDING),
    "models.T5": lambda x: Example(published(t5.T5), SOURCE, TARGET),
    "models.GPT2Layer": lambda x: Example(published(gpt2.GPT2).decoder[0], x(2, 3, 8), CAUSAL),
    "models.GPT2": lambda x: Example(published(gpt2.GPT2), IDS),
    "models.LlamaLayer": lambda x: Example(published(llama.Llama).decoder[0], x(2, 3, 8), CAUSAL),
    "models.Llama": lambda x: Example(published(llama.Llama), IDS),
}
# fmt: on


def example(row: str, seed: int = 0, scale: float = 1.0) -> Example:
    with seeded(seed):
        return CATALOGUE[row](Draw(seed, scale))


def class_of(row: str) -> type:
    part, name = row.split()[0].split(".")
    homes = {
        "ops": [ops],
        "nn": [nn, attention_variants, other_layers, modern, lora],
        "models": [models, variants, recurrent, convolutional, t5, gpt2, llama],
    }
    return next(getattr(home, name) for home in homes[part] if hasattr(home, name))
