from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.rows import row_max, row_sum


class LogSoftmax(Op):
    """y = ln softmax(x) along the last axis. Derivation: docs/derivations/log-softmax.md."""

    def forward(self, x: Array) -> Array:
        xp, shifted = array_module(x), x - row_max(x)
        self.y = shifted - xp.log(row_sum(xp.exp(shifted)))  # (1)
        return self.y

    def backward(self, dy: Array) -> Array:
        return dy - array_module(dy).exp(self.y) * row_sum(dy)  # (3)
