"""An encoder-decoder of gated convolutions, after Gehring et al. (2017).

All positions run at once, as in the Transformer. But a layer sees only a window of neighbours, so
the path between two tokens takes more layers the further apart they are.
"""

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array
from minitransformer.config import Config
from minitransformer.models.encoder_decoder import EncoderDecoder, if_any
from minitransformer.models.transformer import Transformer
from minitransformer.models.variants import (
    other_cross_attention,
    other_positions,
    require_architecture,
)
from minitransformer.nn import functional as F
from minitransformer.nn.variants.layers import GatedConvolution

WINDOW = 3
# The rows of zeros before and after a sentence.
CENTRED = (WINDOW // 2, WINDOW // 2)  # a token sees its neighbours on both sides,
CAUSAL = (WINDOW - 1, 0)  # or only those before it


class ConvolutionalEncoderLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.convolution = GatedConvolution(config.width, WINDOW)
        self.around_convolution = nn.Residual(config.width, config.dropout, config.norm)

    def forward(self, x: Tensor, mask: Array) -> Tensor:
        """(B, S, D) -> (B, S, D). Padding is zeroed, so it looks like the end of the array."""
        real = mask[:, 0, 0, :, None]  # (B, 1, 1, S) -> (B, S, 1)
        return self.around_convolution(x, lambda h: self.convolution(h * real, CENTRED))


class ConvolutionalDecoderLayer(nn.Module):
    supports_cache = True

    def __init__(self, config: Config, index: int = 0) -> None:
        self.convolution = GatedConvolution(config.width, WINDOW)
        self.around_convolution = nn.Residual(config.width, config.dropout, config.norm)
        shape = config.attention_shape(index)
        self.cross_attention = other_cross_attention(config, shape) or nn.MultiHeadAttention(*shape)
        self.around_cross = nn.Residual(config.width, config.dropout, config.norm)

    def forward(
        self, x: Tensor, memory: Tensor, _: Array, memory_mask: Array, cache: nn.Cache | None = None
    ) -> Tensor:
        """x (B, T, D) and memory (B, S, D) -> (B, T, D). The window is causal without a mask."""
        cached = if_any(cache)
        x = self.around_convolution(x, lambda h: self.convolution(h, CAUSAL, **cached))
        return self.around_cross(
            x, lambda h: self.cross_attention(h, memory, memory_mask, **cached)
        )


class Convolutional(EncoderDecoder):
    """Only its layers differ from a `Transformer`'s."""

    supports_cache = True
    embed, encode, decode = Transformer.embed, Transformer.encode, Transformer.decode

    def __init__(self, config: Config) -> None:
        require_architecture(config, "convolutional")
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.positions = other_positions(config) or F.positional_encoding
        self.dropout = nn.Dropout(config.dropout)
        self.encoder = [ConvolutionalEncoderLayer(config) for _ in range(config.encoder_layers)]
        self.decoder = [ConvolutionalDecoderLayer(config, i) for i in range(config.decoder_layers)]
        self.encoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None
        self.decoder_norm = nn.LayerNorm(config.width) if config.norm == "pre" else None
