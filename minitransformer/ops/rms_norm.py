from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.rows import row_dot, sum_of_rows


class RMSNorm(Op):
    """y = gain x / rms(x), row by row. Derivation: docs/derivations/rms-norm.md."""

    def forward(self, x: Array, gain: Array, *, eps: float = 1e-6) -> Array:
        mean_square = row_dot(x, x) / x.shape[-1]  # (1)
        self.inverse_rms = 1 / array_module(x).sqrt(mean_square + eps)  # (2)
        self.x_hat, self.gain = x * self.inverse_rms, gain  # (3)
        return gain * self.x_hat  # (4)

    def backward(self, dy: Array) -> tuple[Array, Array | None]:
        x_hat, width = self.x_hat, dy.shape[-1]
        dgain = sum_of_rows(dy * x_hat) if self.needs_input_grad[1] else None  # (5)
        dx_hat = dy * self.gain  # (6)
        dx = dx_hat - x_hat * (row_dot(dx_hat, x_hat) / width)  # (9)
        dx *= self.inverse_rms  # (9)
        return dx, dgain
