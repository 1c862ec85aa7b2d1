from minitransformer.backend import Array
from minitransformer.ops.op import Op
from minitransformer.ops.sigmoid import sigmoid


class SwiGLU(Op):
    """y = a σ(a) b, for a and b of one shape. Derivation: docs/derivations/swiglu.md."""

    def forward(self, a: Array, b: Array) -> Array:
        self.a, self.b, self.s = a, b, sigmoid(a)  # (1)
        return a * self.s * b  # (2)

    def backward(self, dy: Array) -> tuple[Array, Array]:
        a, b, s = self.a, self.b, self.s
        db = dy * a * s  # (3)
        da = dy * b * s * (1 + a * (1 - s))  # (5)
        return da, db
