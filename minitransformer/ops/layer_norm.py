from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.rows import row_dot, row_mean, sum_of_rows


class LayerNorm(Op):
    """y = gain (x - mean) / std + bias, row by row. Derivation: docs/derivations/layer-norm.md."""

    def forward(self, x: Array, gain: Array, bias: Array, *, eps: float = 1e-5) -> Array:
        centred = x - row_mean(x)  # (1)
        variance = row_dot(centred, centred) / x.shape[-1]  # (2)
        self.inverse_std = 1 / array_module(x).sqrt(variance + eps)  # (3)
        self.x_hat = centred * self.inverse_std  # (4)
        self.gain = gain
        return gain * self.x_hat + bias  # (5)

    def backward(self, dy: Array) -> tuple[Array, Array, Array]:
        x_hat, width = self.x_hat, dy.shape[-1]
        dbias = sum_of_rows(dy)  # (6)
        dgain = sum_of_rows(dy * x_hat)  # (7)
        dx_hat = dy * self.gain  # (8)
        dx = dx_hat - row_mean(dx_hat)  # (13) the path through the mean
        dx -= x_hat * (row_dot(dx_hat, x_hat) / width)  # (13) the path through the variance
        dx *= self.inverse_std  # (13)
        return dx, dgain, dbias
