"""Token ids that are not text. Our own vocabulary starts with these three."""

from typing import NamedTuple

PAD = 0  # fills the short sentences of a batch
START = 1  # the decoder's first input
END = 2  # closes every sentence


class Specials(NamedTuple):
    """A tokenizer's ids that are not text. It may lack any of them."""

    pad: int | None
    start: int | None
    end: int | None
