"""From a config to the model that it describes."""

from typing import TypeAlias

from minitransformer.config import Config
from minitransformer.models.alternatives.convolutional import Convolutional
from minitransformer.models.alternatives.recurrent import Recurrent
from minitransformer.models.transformer import Transformer

Model: TypeAlias = Transformer | Recurrent | Convolutional

ARCHITECTURES: dict[str, type[Model]] = {
    "transformer": Transformer,
    "recurrent": Recurrent,
    "convolutional": Convolutional,
}


def build_model(config: Config) -> Model:
    return ARCHITECTURES[config.architecture](config)
