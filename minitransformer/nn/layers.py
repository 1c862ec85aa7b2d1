"""The small layers. nn/cache.py explains `supports_cache`."""

import math
from collections.abc import Callable
from typing import Any

from minitransformer.autograd import Tensor
from minitransformer.errors import unknown
from minitransformer.nn import functional as F
from minitransformer.nn import initial
from minitransformer.nn.module import Module


class Linear(Module):
    """x Wᵀ + b: (..., in_features) -> (..., out_features)."""

    supports_cache = True

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        # Glorot's range keeps both activations and gradients near their size, layer after layer.
        limit = math.sqrt(6 / (in_features + out_features))
        self.weight = initial.uniform(out_features, in_features, limit=limit)
        self.bias = initial.constant(out_features, value=0) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Embedding(Module):
    """A learned row for each token: ids (...) -> (..., width)."""

    supports_cache = True

    def __init__(self, vocab_size: int, width: int) -> None:
        # Rows of length about 1. Scaled by √D, their entries are as large as the sinusoids'.
        self.weight = initial.normal(vocab_size, width, over=math.sqrt(width))

    def forward(self, ids: Any) -> Tensor:
        return F.embedding(self.weight, ids)


class LayerNorm(Module):
    """Gives each row mean 0 and variance 1, then a learned gain and bias."""

    supports_cache = True

    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.gain = initial.constant(width, value=1)
        self.bias = initial.constant(width, value=0)
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.gain, self.bias, self.eps)


class ReLU(Module):
    """max(x, 0)"""

    supports_cache = True

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class Dropout(Module):
    """While training, zeroes each entry with probability p, and scales up the rest."""

    supports_cache = True

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.p, self.training)


class Sequential(Module):
    """Calls its layers one after another."""

    supports_cache = True

    def __init__(self, *layers: Module) -> None:
        self.layers = list(layers)

    def forward(self, x: Any) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x


class FeedForward(Module):
    """Two linear maps with a ReLU between, applied to each position alone (section 3.3)."""

    supports_cache = True

    def __init__(self, width: int, hidden: int) -> None:
        self.expand = Linear(width, hidden)
        self.contract = Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(F.relu(self.expand(x)))


class Residual(Module):
    """The paper's "Add & Norm" around a sublayer, with dropout on the sublayer's output."""

    supports_cache = True

    def __init__(self, width: int, dropout: float = 0.0, norm: str = "post") -> None:
        if norm not in ("post", "pre"):
            raise unknown("norm", norm, ("post", "pre"))
        self.norm = LayerNorm(width)
        self.dropout, self.norm_first = dropout, norm == "pre"

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.norm_first:
            return F.residual_dropout(x, sublayer(self.norm(x)), self.dropout, self.training)
        return self.norm(F.residual_dropout(x, sublayer(x), self.dropout, self.training))
