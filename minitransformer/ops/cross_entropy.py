"""The loss. Derivation: docs/derivations/cross-entropy.md."""

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.rows import row_max, row_mean, row_sum


class CrossEntropy(Op):
    """loss = -Σ a log softmax(logits), summed over the rows whose target is not `ignore_index`.

    logits is (N, V) and targets is (N,). With label smoothing ε, the wanted distribution a is
    1 - ε on the target, plus ε / V everywhere.
    """

    def forward(
        self,
        logits: Array,
        *,
        targets: Array,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
    ) -> Array:
        xp, self.smoothing = array_module(logits), label_smoothing
        self.counted, self.at_target = counted_rows(targets, ignore_index)
        shifted = logits - row_max(logits)
        e = xp.exp(shifted)
        total = row_sum(e)
        self.p = e / total
        log_p = shifted - xp.log(total)  # (3)
        losses = -(1 - self.smoothing) * log_p[self.at_target]  # (4) (N,)
        if self.smoothing:  # else a logit of -inf would give 0 * -inf, which is NaN
            losses -= self.smoothing * row_mean(log_p)[:, 0]  # (4)
        return xp.where(self.counted, losses, 0).sum()  # (5)

    def backward(self, dy: Array) -> Array:
        dlogits = self.p - self.smoothing / self.p.shape[-1]  # (6) p - a, in two steps
        dlogits[self.at_target] -= 1 - self.smoothing  # (6)
        dlogits *= (dy * self.counted)[:, None]  # (7)
        return dlogits


def counted_rows(targets: Array, ignore_index: int | None) -> tuple[Array, tuple[Array, Array]]:
    """Which rows count (N,), and the index that picks each row's target out of an (N, V) array."""
    xp = array_module(targets)
    counted = xp.ones(len(targets), bool) if ignore_index is None else targets != ignore_index
    # An ignored target, such as -100, may be no column at all, so those rows pick column 0.
    return counted, (xp.arange(len(targets)), xp.where(counted, targets, 0))
