"""From a config to the model that it describes."""

from collections.abc import Callable

from minitransformer.config import Config
from minitransformer.models.alternatives.convolutional import Convolutional
from minitransformer.models.alternatives.recurrent import Recurrent
from minitransformer.models.encoder_decoder import EncoderDecoder
from minitransformer.models.transformer import Transformer

ARCHITECTURES: dict[str, Callable[[Config], EncoderDecoder]] = {
    "transformer": Transformer,
    "recurrent": Recurrent,
    "convolutional": Convolutional,
}


def build_model(config: Config) -> EncoderDecoder:
    """The model of any `architecture`. It is called as a `Transformer` is."""
    return ARCHITECTURES[config.architecture](config)
