"""The gate of GRUs and gated convolutions. Derivation: docs/derivations/additive-attention.md."""

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    return 0.5 + 0.5 * array_module(x).tanh(0.5 * x)  # (4)


class Sigmoid(Op):
    """y = 1 / (1 + exp(-x))"""

    def forward(self, x: Array) -> Array:
        self.y = sigmoid(x)
        return self.y

    def backward(self, dy: Array) -> Array:
        return dy * self.y * (1 - self.y)  # (6)
