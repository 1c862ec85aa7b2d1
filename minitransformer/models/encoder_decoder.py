"""What any encoder-decoder does with its two halves: score the next token, and learn from that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor
from minitransformer.backend import Array, to_host
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD


class EncoderDecoder(nn.Module):
    """Token ids come as NumPy arrays on any device: `source` (B, S) and `target` (B, T).

    Short sentences end in PAD. A source ends with END. A target starts with START.
    """

    config: Config
    embedding: nn.Embedding
    encode: Callable[..., tuple[Tensor, Array]]
    decode: Callable[..., Tensor]

    def forward(self, source: Any, target: Any) -> Tensor:
        """Logits (B, T, V). Those at position t score the token that follows target[:, t]."""
        return self.logits(self.decode(target, *self.encode(source)))

    def loss(self, source: Any, target: Any, label_smoothing: float = 0.0) -> Tensor:
        """The cross-entropy, summed over the tokens of `target` after START, up to its END."""
        target = sentences("target", target)
        # Teacher forcing: the decoder reads the true sentence, shifted right by one place.
        states = self.decode(target[:, :-1], *self.encode(source))  # (B, T, D)
        states, wanted = states.reshape(-1, self.config.width), target[:, 1:].reshape(-1)
        (real,) = np.nonzero(wanted != PAD)  # padding gets no logits
        if len(real) < len(wanted):
            states, wanted = states[real], wanted[real]
        return F.linear_cross_entropy(states, self.embedding.weight, wanted, label_smoothing)

    def logits(self, states: Tensor) -> Tensor:
        """(..., D) -> (..., V): each state's dot product with every token's embedding."""
        return F.linear(states, self.embedding.weight)


def sentences(name: str, ids: Any) -> np.ndarray:
    """`ids` as a (B, length) array on the host."""
    ids = to_host(ids)
    if ids.ndim != 2 or ids.size == 0:
        raise InputError(f"{name} must be token ids shaped (batch, length), not {ids.shape}.")
    return ids


def targets_for(memory: Tensor, target: Any, cache: nn.Cache | None) -> np.ndarray:
    """A sentence for each source. Or with a cache, one token for each hypothesis."""
    target = sentences("target", target)
    if cache and target.shape[1] > 1:
        raise InputError(f"A cache takes one token at a time, not {target.shape[1]}.")
    if not cache and len(target) != len(memory):
        raise InputError(f"There are {len(memory)} sources but {len(target)} targets.")
    return target


def if_any(cache: nn.Cache | None) -> dict[str, Any]:
    """The keyword to pass on. A user's layer need not take it, and is then never given a cache."""
    return {"cache": cache} if cache else {}
