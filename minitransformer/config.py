"""Every setting of a model and of its training. These are the keys of `--set KEY=VALUE`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from minitransformer.config_rules import (
    ARCHITECTURES,
    COUNT,
    COUNTS,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    architecture_named,
    check_combination,
    checked,
    one_of,
    parsed,
    refuse_unused,
)
from minitransformer.errors import unknown


def key(default: Any, rule: Rule) -> Any:
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are the paper's base model. docs/settings.md explains each key."""

    # The model
    vocab_size: int = key(37_000, COUNT)  # V; in training, the most tokens that BPE may make
    width: int = key(512, COUNT)  # D
    heads: int = key(8, COUNT)  # H
    head_width: int | None = key(None, COUNT)  # K; D / H if not given
    block_heads: tuple[int, ...] | None = key(None, COUNTS)  # H of each block, if they differ
    feed_forward: int = key(2048, COUNT)
    encoder_layers: int = key(6, COUNT)
    decoder_layers: int = key(6, COUNT)
    norm: str = key("post", one_of("post", "pre"))
    dropout: float = key(0.1, FRACTION)

    # Alternatives to the paper's choices
    architecture: str = key("transformer", one_of(*ARCHITECTURES))
    attention: str = key("scaled_dot", one_of("scaled_dot", "dot", "additive", "signed"))
    attention_weights: str = key("softmax", one_of("softmax", "sigmoid"))  # of additive attention
    positions: str = key("sinusoidal", one_of("sinusoidal", "learned", "rotary", "none"))

    # Only a language model has a choice of tokens
    tokenizer: str = key("bpe", one_of("bpe", "characters"))

    # The loss and the update
    label_smoothing: float = key(0.1, FRACTION)
    consistency: float = key(0.0, NOT_NEGATIVE)  # how much two passes of dropout must agree
    optimizer: str = key("adam", one_of("adam", "sgd", "muon"))
    lr: float | None = key(None, POSITIVE)  # the peak rate; the paper's if not given
    schedule: str = key("paper", one_of("paper", "linear", "cosine"))
    warmup: float = key(4000, NOT_NEGATIVE)  # steps; below 1, a share of all the steps
    beta1: float = key(0.9, FRACTION)  # also SGD's momentum
    beta2: float = key(0.98, FRACTION)
    muon_momentum: float = key(0.95, FRACTION)
    adam_eps: float = key(1e-9, POSITIVE)
    weight_decay: float = key(0.0, NOT_NEGATIVE)
    clip: float = key(0.0, NOT_NEGATIVE)  # the largest gradient norm; 0 for no clipping
    average: float = key(0.0, FRACTION)  # the last share of the steps, whose weights are averaged

    # Batches
    batch_tokens: int = key(5000, COUNT)
    accumulate: int = key(5, COUNT)  # batches in one update: the paper's has 25,000 tokens
    shards: int | None = key(None, COUNT)  # the most pieces of a batch; by the cores if not given

    # Limits
    max_length: int = key(256, COUNT)  # tokens in a sentence; a language model's context
    max_parameters: int = key(300_000_000, COUNT)

    def __post_init__(self) -> None:
        architecture = architecture_named(self.architecture)
        for setting in fields(self):
            value = getattr(self, setting.name)
            is_built_in = (setting.name, value) in architecture.built_in.items()
            if not is_built_in and (value is not None or setting.default is not None):
                value = checked(setting.name, value, setting.metadata["rule"])
                object.__setattr__(self, setting.name, value)
        for name in architecture.unused:
            if getattr(self, name) != getattr(Config, name):  # the default
                refuse_unused(self, name, getattr(self, name))
        for name, value in architecture.built_in.items():
            object.__setattr__(self, name, value)
        check_combination(self)

    @property
    def task(self) -> str:
        """What the architecture is for: "translation" or "language"."""
        return ARCHITECTURES[self.architecture].task

    def attention_shape(self, block: int) -> tuple[int, int, int]:
        """D, H and K of an attention block. Blocks are counted in the order in which they run."""
        heads = self.block_heads[block] if self.block_heads else self.heads
        return self.width, heads, self.head_width or self.width // self.heads

    def with_settings(self, settings: Mapping[str, Any]) -> Config:
        """A copy with some keys changed. A value may be text, as it is on the command line.

        Keys that the architecture does not use are refused in `settings`, but dropped from `self`,
        so that any preset can be given any architecture.
        """
        known = {setting.name: setting for setting in fields(self)}
        changes = {}
        for name, value in settings.items():
            if name not in known:
                raise unknown("setting", name, known)
            kind = known[name].metadata["rule"].kind
            changes[name] = parsed(value, kind) if isinstance(value, str) else value
        unused = architecture_named(changes.get("architecture", self.architecture)).unused
        dropped = unused + ARCHITECTURES[self.architecture].unused
        defaults = {name: getattr(Config, name) for name in dropped}
        changed = replace(self, **defaults | changes)
        for name in unused:
            refuse_unused(changed, name, changes.get(name))  # even if it was set to its default
        return changed
