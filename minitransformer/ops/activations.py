"""Smooth relatives of ReLU. Derivation: docs/derivations/activations.md."""

import math

from minitransformer.backend import Array
from minitransformer.ops.normal import normal_cdf, normal_density
from minitransformer.ops.op import Op
from minitransformer.ops.sigmoid import sigmoid

A, B = 2 * math.sqrt(2 / math.pi), 0.044715  # with these, σ(A (x + B x³)) is close to Φ(x)


class SiLU(Op):
    """y = x σ(x), also called swish."""

    def forward(self, x: Array) -> Array:
        self.x, self.gate = x, sigmoid(x)  # (2)
        return x * self.gate  # (1)

    def backward(self, dy: Array) -> Array:
        slope = self.gate * (1 - self.gate)  # (6)
        return dy * (self.gate + self.x * slope)  # (5)


class GELU(Op):
    """y = x Φ(x), where Φ(x) is the chance that a standard normal number is below x."""

    def forward(self, x: Array) -> Array:
        self.x, self.gate = x, normal_cdf(x)  # (3)
        return x * self.gate  # (1)

    def backward(self, dy: Array) -> Array:
        slope = normal_density(self.x)  # (7)
        return dy * (self.gate + self.x * slope)  # (5)


class TanhGELU(Op):
    """GELU with the quicker stand-in for Φ that GPT-2 uses."""

    def forward(self, x: Array) -> Array:
        self.x, self.gate = x, sigmoid(A * (x + B * x * x * x))  # (4)
        return x * self.gate  # (1)

    def backward(self, dy: Array) -> Array:
        slope = self.gate * (1 - self.gate) * A * (1 + 3 * B * self.x * self.x)  # (8)
        return dy * (self.gate + self.x * slope)  # (5)
