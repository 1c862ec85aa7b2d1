"""Where a run starts, if not from random weights: `--from`, with or without `--lora`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from minitransformer.config import Config
from minitransformer.config_rules import COUNT, TEXT, checked
from minitransformer.errors import InputError
from minitransformer.pretrained.hub import is_pretrained
from minitransformer.pretrained.loading import Checkpoint
from minitransformer.runs import RunFolder
from minitransformer.runs.record import Base
from minitransformer.runs.weights import Arrays, is_unfinished, weights_of_run
from minitransformer.tasks.choosing import require_translator
from minitransformer.tasks.translation.prefixes import ENGLISH_TO_GERMAN

# The keys that the base has settled. A preset gives only the others.
OF_THE_MODEL = (
    *("vocab_size", "width", "heads", "head_width", "block_heads", "feed_forward", "norm"),
    *("encoder_layers", "decoder_layers", "architecture", "attention", "attention_weights"),
    *("positions", "tokenizer"),
)


class Start:
    """A pretrained model or a run. Its weights are fetched only by `base_and_weights`."""

    def __init__(self, name: str | os.PathLike[str], lora: int | None, prefix: str | None) -> None:
        if not isinstance(name, str | os.PathLike):
            raise InputError(f'start_from takes "hf:NAME" or a run\'s .path, not {name!r:.60}.')
        self.lora = None if lora is None else checked("--lora", lora, COUNT)
        self.preset = "lora" if self.lora else "finetune"
        self._source: Any = Checkpoint(str(name)) if is_pretrained(name) else RunFolder(name)
        if isinstance(self._source, Checkpoint):
            self.config, self.tokenizer = self._source.config, self._source.tokenizer
            self.is_ours, usual = False, ENGLISH_TO_GERMAN * (self.config.task == "translation")
        else:
            record = self._source.read_record()
            self.config, self.tokenizer = record.config, self._source.read_vocabulary()
            self.is_ours, usual = not record.is_pretrained, record.task_settings.get("prefix", "")
            if self.lora and is_unfinished(self._source):
                raise InputError(
                    f"{name} is unfinished, and to resume it would change the weights that the "
                    "adapters depend on. Finish it first, or leave out --lora."
                )
        require_translator(self.config, prefix)
        self.prefix = checked("prefix", usual if prefix is None else prefix, TEXT)

    def configured(self, preset: Config, settings: Mapping[str, Any]) -> Config:
        """The base's model, with the preset's way to train, and then the user's settings."""
        base = self.config
        # Our own models take their context from the config, and a table of positions its size.
        length = base.max_length if self.is_ours else min(base.max_length, preset.max_length)
        kept = {key: getattr(base, key) for key in (*OF_THE_MODEL, "max_parameters")}
        config = replace(preset, **kept, max_length=length).with_settings(settings)
        changed = [x for x in OF_THE_MODEL if x in settings and getattr(config, x) != kept[x]]
        if base.positions == "learned" and config.max_length != length:
            changed += ["max_length"] * (self.is_ours or config.max_length > base.max_length)
        if changed:
            raise InputError(
                f"The model that --from names has {changed[0]}={getattr(base, changed[0])}, and "
                "its weights depend on that. Leave the setting out."
            )
        return config

    def base_and_weights(self) -> tuple[Base, Arrays]:
        if isinstance(source := self._source, Checkpoint):
            weights = source.weights()
            revision = source.repository.revision()
            return Base(source.name, revision, self.lora, source.settings), weights
        (weights, revision), base = weights_of_run(source), source.read_record().base
        settings = base.settings if base else None
        return Base(os.path.abspath(source.path), revision, self.lora, settings), weights

    def is_in(self, folder: RunFolder) -> bool:
        """Whether a new run in `folder` would replace weights that this one starts from."""
        source, seen = self._source, set()
        while isinstance(source, RunFolder) and source.path.resolve() not in seen:
            seen.add(source.path.resolve())
            base = source.read_record().base
            source = base and base.lora and not is_pretrained(base.name) and RunFolder(base.name)
        return folder.path.resolve() in seen
