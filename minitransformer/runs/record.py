"""config.json: everything that a run is a function of. It is written once, at the start."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from typing import Any

from minitransformer.config import Config
from minitransformer.config_rules import COUNT, WHOLE, checked
from minitransformer.data import ReadOptions
from minitransformer.data.reading.options import CHOICES
from minitransformer.version import __version__

FORMAT_VERSION = 3  # the newest. A run has the oldest format that can describe it

LATER_KEYS = ("consistency", "tokenizer", "muon_momentum")  # format 1 has none of these
LATER_VALUES = {"architecture": "decoder_only", "optimizer": "muon", "schedule": "cosine"}


def stored_settings(config: Config) -> dict[str, Any]:
    """Every key, but a later one only if it is in use, so that earlier releases open the run."""
    settings = asdict(config).items()
    return {k: x for k, x in settings if k not in LATER_KEYS or x != getattr(Config, k)}


@dataclass(frozen=True)
class Base:
    """What a fine-tuned run started from. Only format 3 has one."""

    name: str  # hf:NAME, or the absolute path of a run
    revision: str  # a commit on the Hub, or else a digest of the weights
    lora: int | None  # the rank, if the run holds only adapters, and so needs its base
    settings: dict[str, Any] | None  # a pretrained model's own config.json

    def __post_init__(self) -> None:
        texts = isinstance(self.name, str) and isinstance(self.revision, str)
        if not (texts and "\0" not in self.name and isinstance(self.settings, dict | None)):
            raise TypeError("base must have a name, a revision and settings")
        if self.lora is not None:
            checked("--lora", self.lora, COUNT)

    def __str__(self) -> str:
        return self.name + (f", with LoRA of rank {self.lora}" if self.lora else "")


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    config: Config
    steps: int  # the length of the schedule
    seed: int
    preset: str
    name: str  # of the corpus
    description: str
    data: list[str]  # a corpus's name, or the absolute paths of one or two files
    valid: list[str]  # the same for --valid; empty if it was not given
    read_options: ReadOptions
    data_digest: str  # of the training and validation data, to notice when it changes
    custom_parts: dict[str, str]  # such as {"op Softmax": "MySoftmax"}
    task_settings: dict[str, Any]  # the other keys of the file, which the task reads and checks
    base: Base | None = None

    @property
    def is_pretrained(self) -> bool:
        """Whether the model and the tokenizer are of a published family, and not our own."""
        return self.base is not None and self.base.settings is not None

    @property
    def max_valid_bytes(self) -> int:
        return self.read_options.max_corpus_mb * 1_000_000

    def to_json(self) -> str:
        config, reading = stored_settings(self.config), asdict(self.read_options)
        reading = {k: x for k, x in reading.items() if k not in CHOICES or x is not None}
        later = {*config, *reading} & {*LATER_KEYS, *CHOICES} or [
            key for key, value in LATER_VALUES.items() if config[key] == value
        ]
        version = 3 if self.base else 2 if later else 1
        header = {"format_version": version, "minitransformer": __version__}
        own = asdict(self) | {"config": config, "read_options": reading}
        task_settings = own.pop("task_settings")
        own = {key: value for key, value in own.items() if value is not None}
        return json.dumps(header | own | task_settings, indent=2) + "\n"

    @classmethod
    def from_fields(cls, stored: dict[str, Any]) -> RunRecord:
        """The record in a parsed config.json. Raises ValueError, KeyError or TypeError."""
        names = [x.name for x in fields(cls) if x.name not in ("task_settings", "base")]
        values = {name: stored[name] for name in names}
        if stored["format_version"] >= 3:
            values["base"] = Base(**stored["base"])
        for name, kind in _JSON_TYPES.items():
            if not isinstance(values[name], kind):
                raise TypeError(f"{name} is not a {kind.__name__}")
        texts = [*values["data"], *values["valid"], *values["custom_parts"].values()]
        if not all(isinstance(text, str) and "\0" not in text for text in texts):
            raise TypeError("data, valid and custom_parts must hold text")
        if len(values["data"]) not in (1, 2) or len(values["valid"]) > 2:
            raise ValueError("data and valid must each be a name, a file or two files")
        checked("steps", values["steps"], COUNT)
        checked("seed", values["seed"], WHOLE)
        values["config"] = Config(**values["config"])
        values["read_options"] = ReadOptions(**values["read_options"])
        ours = {*values, "format_version", "minitransformer"}
        return cls(**values, task_settings={k: v for k, v in stored.items() if k not in ours})


_JSON_TYPES = {
    **dict.fromkeys(["preset", "name", "description", "data_digest"], str),
    **dict.fromkeys(["config", "read_options", "custom_parts"], dict),
    **dict.fromkeys(["data", "valid"], list),
}
