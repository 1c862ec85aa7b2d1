"""From "hf:NAME" to a model and its tokenizer. All that can be refused is, before the download."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from minitransformer.autograd.modes import setting
from minitransformer.errors import InputError
from minitransformer.nn.initial import shapes_only
from minitransformer.nn.state import size_of
from minitransformer.pretrained.gpt2 import GPT2
from minitransformer.pretrained.hub import CONFIG, Repository, from_extra
from minitransformer.pretrained.llama import Llama
from minitransformer.pretrained.settings import Settings
from minitransformer.pretrained.t5 import T5
from minitransformer.pretrained.tokenizer import PretrainedTokenizer
from minitransformer.pretrained.weights import Stored, weights_for

FAMILIES = {"t5": T5, "gpt2": GPT2, "llama": Llama}  # by the model_type in config.json
PEAK = 1.5  # memory while loading, in units of the float32 weights


class Checkpoint:
    """It fetches only the small files, until `weights` is called."""

    def __init__(self, name: str, commit: str | None = None) -> None:
        self.repository = repository = Repository(name, commit)
        self.name, self.settings = repository.name, repository.json(CONFIG)
        with self._refusing():
            self.config = outline(self.settings).config
        translates = self.config.task == "translation"
        self.tokenizer = PretrainedTokenizer.of(repository, self.config.vocab_size, translates)

    def weights(self) -> dict[str, np.ndarray]:
        """Under our names. It corrects `settings`, if they are wrong about tied embeddings."""
        paths, model = self.repository.weight_files(), outline(self.settings)
        with self._refusing():
            stored = Stored(paths)
            if model.embedding is model.input_embedding and stored.has_own_output(model):
                self.settings = {"scale_decoder_outputs": True, **self.settings}  # as when tied
                self.settings["tie_word_embeddings"] = False
            return weights_for(outline(self.settings), stored)

    def model(self) -> Any:
        weights = self.weights()
        return outline(self.settings)._adopt(weights)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"Cannot load {self.name}. {error}") from error
        except MemoryError:
            raise InputError(f"{self.name} does not fit in this computer's memory.") from None


def outline(values: dict[str, Any], dropout: float = 0.0) -> Any:
    """The model that a config.json describes, with no memory for its weights yet."""
    settings = Settings(values)
    if "format_version" in values:
        raise InputError("It is one of our runs, so name it without hf:.")
    if (family := str(settings.get("model_type"))) not in FAMILIES:
        raise InputError(
            f"Its model_type is {family:.40}, and the families that can be loaded are "
            f"{', '.join(FAMILIES)}."
        )
    for key in ("quantization_config", "auto_map", "pruned_heads"):  # auto_map names its own code
        if settings.get(key):
            raise InputError(f"Its {key} is not implemented. Choose a model without one.")
    try:
        with setting(shapes_only, True):
            model = FAMILIES[family](settings, dropout)
    except InputError:
        raise
    except ValueError as error:  # NumPy cannot even count so many entries
        raise InputError(f"It has far too many parameters ({error}).") from error
    if (needed := PEAK * 4 * size_of(model)) > (memory := total_memory()):
        raise InputError(
            f"Its {size_of(model):,} parameters need up to {needed / 1e9:,.1f} GB of memory in "
            f"float32, and this computer has {memory / 1e9:,.1f} GB. Choose a smaller model."
        )
    return model


def total_memory() -> int:
    """In bytes: the computer's, or its container's if that is less."""
    memory = from_extra("psutil").virtual_memory().total
    with suppress(OSError, ValueError):
        return min(memory, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return memory
