"""What a setting may be: by itself, and beside the others."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

from minitransformer.errors import InputError


class Rule(NamedTuple):
    """What a setting may be."""

    text: str
    kind: type
    holds: Callable[[Any], bool]


COUNT = Rule("a whole number from 1 up", int, lambda n: n >= 1)
WHOLE = Rule("a whole number from 0 up", int, lambda n: n >= 0)
POSITIVE = Rule("a number above 0", float, lambda x: x > 0)
NOT_NEGATIVE = Rule("a number from 0 up", float, lambda x: x >= 0)
FRACTION = Rule("a number from 0 up to, but not including, 1", float, lambda x: 0 <= x < 1)
TEXT = Rule("a text", str, lambda _: True)
COUNTS = Rule("whole numbers from 1 up, such as 4,2,4", tuple, lambda ns: min(ns) >= 1)


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(names), str, lambda name: name in names)


def checked(name: str, value: Any, rule: Rule) -> Any:
    """`value` as a plain Python value of the rule's kind, or an error that names the setting."""
    if _is_of_kind(value, rule.kind):
        plain = tuple(map(int, value)) if rule.kind is tuple else rule.kind(value)
        if rule.holds(plain):
            return plain
    raise InputError(f"{name} must be {rule.text}, not {value!r}.")


def _is_of_kind(value: Any, kind: type) -> bool:
    if kind is tuple:
        is_list = isinstance(value, tuple | list) and len(value) > 0
        return is_list and all(_is_of_kind(entry, int) for entry in value)
    if kind in (int, float):
        is_number = isinstance(value, Integral if kind is int else Real)
        return is_number and not isinstance(value, bool) and abs(value) < math.ldexp(1, 1000)
    return isinstance(value, kind)


def parsed(text: str, kind: type) -> Any:
    """The value that `text` spells. Text that spells none stays text, for `checked` to refuse."""
    try:
        if kind is bool:
            return {"true": True, "false": False}.get(text.lower(), text)
        return tuple(int(part) for part in text.split(",")) if kind is tuple else kind(text)
    except ValueError:
        return text


class Architecture(NamedTuple):
    """What an architecture makes of the settings."""

    blocks: dict[str, int]  # how many numbers of block_heads each layer of a stack takes
    unused: tuple[str, ...] = ()  # the keys that it has no use for; to set one is a mistake
    built_in: dict[str, Any] = {}  # what some of those would say of it, so its config says so
    task: str = "translation"


ARCHITECTURES = {
    "transformer": Architecture({"encoder": 1, "decoder": 2}),
    "recurrent": Architecture(
        {},
        ("attention", "heads", "head_width", "block_heads", "positions", "feed_forward", "norm"),
        {"attention": "additive", "heads": 1, "positions": "none"},
    ),
    "convolutional": Architecture({"decoder": 1}, ("feed_forward",)),
    "decoder_only": Architecture(
        {"decoder": 1}, ("encoder_layers", "consistency"), {"encoder_layers": 0}, "language"
    ),
}


def architecture_named(name: Any) -> Architecture:
    return ARCHITECTURES[checked("architecture", name, one_of(*ARCHITECTURES))]


def refuse_unused(config: Any, name: str, value: Any) -> None:
    """Only a value that is true of the architecture anyway may pass."""
    architecture = ARCHITECTURES[config.architecture]
    true_anyway = {**architecture.built_in, "head_width": config.width, "consistency": 0}
    if value not in (None, true_anyway.get(name)):
        raise InputError(
            f"{name}={value} would have no effect with architecture={config.architecture}, "
            f"which has no use for {', '.join(architecture.unused)}. "
            f"Leave {name} out, or choose another architecture."
        )


def check_combination(config: Any) -> None:
    if config.head_width is None and config.width % config.heads:
        raise InputError(
            f"heads={config.heads} does not divide width={config.width}. "
            "Choose a divisor, or set head_width too."
        )
    if config.tokenizer != "bpe" and config.task != "language":
        raise InputError(
            f"tokenizer={config.tokenizer} is for language models. A translator's tokens are BPE's."
        )
    blocks = ARCHITECTURES[config.architecture].blocks
    count = sum(n * getattr(config, f"{stack}_layers") for stack, n in blocks.items())
    if config.block_heads and len(config.block_heads) != count:
        each = " and then ".join(f"{n} for each {stack} layer" for stack, n in blocks.items())
        raise InputError(
            f"block_heads needs {count} numbers, {each}, not {len(config.block_heads)}."
        )
    head_width = config.attention_shape(0)[2]
    rotary, signed = config.positions == "rotary", config.attention == "signed"
    widen = f"not {head_width}. Change width, heads or head_width."
    if config.attention_weights == "sigmoid" and config.attention != "additive":
        raise InputError(
            "attention_weights=sigmoid is a form of additive attention, not of "
            f"attention={config.attention}. Set attention=additive too."
        )
    if rotary and config.architecture == "convolutional":
        raise InputError(
            "positions=rotary acts in self-attention, and architecture=convolutional has "
            "none. Choose positions=sinusoidal or learned."
        )
    if rotary and config.attention == "additive":
        raise InputError(
            "positions=rotary tells distances through a dot product, and attention=additive "
            "takes none. Choose other positions, or another attention."
        )
    if rotary and signed and head_width % 4:
        raise InputError(
            "positions=rotary turns pairs of columns in each half of a head of "
            f"attention=signed, so the head width must be a multiple of 4, {widen}"
        )
    if rotary and head_width % 2:
        raise InputError(
            f"positions=rotary turns pairs of columns, so the head width must be even, {widen}"
        )
    if signed and head_width % 2:
        raise InputError(
            f"attention=signed cuts each head in two, so the head width must be even, {widen}"
        )
    if config.architecture == "recurrent" and config.width % 2:
        raise InputError(
            "architecture=recurrent reads the source both ways, with half the width for "
            f"each, so width must be even, not {config.width}."
        )
