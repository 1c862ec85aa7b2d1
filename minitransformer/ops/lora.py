from minitransformer.backend import Array
from minitransformer.ops.op import Op
from minitransformer.ops.rows import as_rows


class LoRA(Op):
    """y = x (W + s B A)ᵀ + b, where only A and B learn. Derivation: docs/derivations/lora.md.

    A is `down` (rank, in), and B is `up` (out, rank). W (out, in) and b are frozen, so they are
    keywords, and get no gradient.
    """

    def forward(
        self,
        x: Array,
        down: Array,
        up: Array,
        *,
        weight: Array,
        bias: Array | None = None,
        scale: float = 1.0,
    ) -> Array:
        self.x, self.x_shape = as_rows(x), x.shape  # (..., in) -> (N, in)
        self.down, self.up, self.weight, self.scale = down, up, weight, scale
        self.h = scale * (self.x @ down.T)  # (2) (N, rank)
        y = self.x @ weight.T + self.h @ up.T  # (3)
        if bias is not None:
            y += bias
        return y.reshape(*x.shape[:-1], len(weight))

    def backward(self, dy: Array) -> tuple[Array | None, Array, Array]:
        dy = as_rows(dy)  # (N, out)
        dup = dy.T @ self.h  # (4)
        dh = dy @ self.up  # (5) (N, rank)
        ddown = self.scale * dh.T @ self.x  # (6)
        if not self.needs_input_grad[0]:  # all that comes before this layer is frozen
            return None, ddown, dup
        dx = dy @ self.weight + self.scale * dh @ self.down  # (7)
        return dx.reshape(self.x_shape), ddown, dup
