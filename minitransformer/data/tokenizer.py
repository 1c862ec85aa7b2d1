"""All that a task needs to know of how text becomes token ids. `Vocabulary` is one way."""

from collections.abc import Sequence
from typing import Protocol

from minitransformer.errors import InputError
from minitransformer.symbols import END, PAD, START, Specials


class Tokenizer(Protocol):
    specials: Specials

    def encode(self, text: str) -> list[int]: ...
    def decode(self, ids: Sequence[int]) -> str: ...


def start_and_end(tokenizer: Tokenizer) -> tuple[int, int]:
    """The two ids that frame a sentence. A tokenizer that names no specials has ours."""
    pad, start, end = getattr(tokenizer, "specials", (PAD, START, END))
    if pad != PAD or start is None or end is None:
        raise InputError(f"To translate, a tokenizer needs a start, an end, and {PAD} for padding.")
    return start, end
