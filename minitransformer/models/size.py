"""How large a model will be, worked out before any of it is allocated."""

from minitransformer.config import Config
from minitransformer.models.alternatives.convolutional import WINDOW


def parameter_count(config: Config) -> int:
    rows = config.vocab_size + (config.max_length + 1 if config.positions == "learned" else 0)
    others = _recurrent(config) if config.architecture == "recurrent" else _residual_layers(config)
    return rows * config.width + _attention(config) + others


def _attention(config: Config) -> int:
    heads = sum(config.block_heads or ()) or config.heads * config.attention_blocks
    inner = heads * config.attention_shape(0)[2]  # H K, over all the blocks
    projections = 4 * config.width * inner + 2 * inner + config.width * config.attention_blocks
    scoring = {"additive": inner, "signed": heads}.get(config.attention, 0)
    return projections + scoring + (heads if config.attention_weights == "sigmoid" else 0)


def _residual_layers(config: Config) -> int:
    """A feed-forward block or a convolution in each layer, and all the norms."""
    width, hidden = config.width, config.feed_forward
    layers = config.encoder_layers + config.decoder_layers
    if config.architecture == "convolutional":
        sublayer = 2 * width * (WINDOW * width + 1)
    else:
        sublayer = 2 * width * hidden + hidden + width
    norms = config.attention_blocks + layers + (2 if config.norm == "pre" else 0)
    return layers * sublayer + 2 * width * norms


def _recurrent(config: Config) -> int:
    width = config.width

    def gru(state: int) -> int:
        return 3 * state * (width + 1 + state)

    grus = config.encoder_layers * 2 * gru(width // 2) + config.decoder_layers * gru(width)
    bridge, norm = width * width + width, 2 * width
    return grus + bridge + norm
