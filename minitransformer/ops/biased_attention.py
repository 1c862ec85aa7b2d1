import math

from minitransformer.backend import Array
from minitransformer.ops.attention import masked_softmax
from minitransformer.ops.broadcasting import unbroadcast
from minitransformer.ops.op import Op
from minitransformer.ops.rows import matmul_like, row_dot


class BiasedAttention(Op):
    """y = softmax(q kᵀ / √K + bias) v. Derivation: docs/derivations/relative-bias.md.

    q is (..., T, K); k and v are (..., S, K), with the same leading axes. `bias` and `mask`
    broadcast to (..., T, S).
    """

    def forward(
        self, q: Array, k: Array, v: Array, bias: Array, *, mask: Array | None = None
    ) -> Array:
        self.q, self.k, self.v, self.bias_shape = q, k, v, bias.shape
        self.scale = 1 / math.sqrt(q.shape[-1])
        scores = q @ k.mT * self.scale + bias  # (2) (..., T, S)
        self.weights = masked_softmax(scores, mask)  # (3)
        return matmul_like(q, self.weights, v)  # (3)

    def backward(self, dy: Array) -> tuple[Array, Array, Array, Array | None]:
        q, k, v, weights = self.q, self.k, self.v, self.weights
        dv, dweights = matmul_like(v, weights.mT, dy), dy @ v.mT  # (4)
        dscores = weights * (dweights - row_dot(dweights, weights))  # (5)
        dbias = unbroadcast(dscores, self.bias_shape) if self.needs_input_grad[3] else None  # (6)
        scaled = dscores * self.scale  # (7)
        return matmul_like(q, scaled, k), matmul_like(k, scaled.mT, q), dv, dbias  # (7)
