from minitransformer.backend import Array
from minitransformer.ops.op import Op


class RepeatHeads(Op):
    """(..., G, S, K) -> (..., G R, S, K): each head of keys or values, R `times` in a row.

    Derivation: docs/derivations/grouped-attention.md.
    """

    def forward(self, x: Array, *, times: int) -> Array:
        self.times = times
        return x.repeat(times, axis=-3)  # (1)

    def backward(self, dy: Array) -> Array:
        by_group = dy.reshape(*dy.shape[:-3], -1, self.times, *dy.shape[-2:])  # (..., G, R, S, K)
        return by_group.sum(axis=-3)  # (2)
