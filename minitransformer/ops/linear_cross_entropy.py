"""The output layer and the loss in one op. Derivation: docs/derivations/cross-entropy.md."""

import numpy as np

from minitransformer.backend import Array, array_module
from minitransformer.ops.op import Op
from minitransformer.ops.rows import shifted_exp, sum_of_rows

LOGITS_IN_A_CHUNK = 8_000_000  # 32 MB of float32; each chunk has to read all of W again


class LinearCrossEntropy(Op):
    """CrossEntropy(x Wᵀ) for x (N, D) and W (V, D), without ever holding all N × V logits.

    The logits are by far the largest array of a small translator. So this op takes a chunk of rows
    at a time, and while it has the chunk's logits it works out their gradients too.
    It can, because the loss is one number: `backward` has only to scale them by dy.
    """

    def forward(
        self, x: Array, weight: Array, *, targets: Array, label_smoothing: float = 0.0
    ) -> Array:
        xp, smoothing, vocab_size = array_module(x), label_smoothing, len(weight)
        # The ε / V in a is the same for every word, so its share needs no logits at all.
        x_sum, weight_sum = sum_of_rows(x), sum_of_rows(weight)  # (D,) and (D,)
        loss = -smoothing / vocab_size * (x_sum * weight_sum).sum()  # (9)
        self.dx = xp.empty_like(x)
        self.dweight = -smoothing / vocab_size * x_sum  # (12) one row, the same for every word

        for chunk in _chunks(x, vocab_size):
            at_target = (xp.arange(len(targets[chunk])), targets[chunk])
            logits = x[chunk] @ weight.T  # (8) (n, V)
            target_logits = logits[at_target]
            largest, total = shifted_exp(logits, in_place=True)
            e = logits  # exp(logits - largest) by now
            loss += (largest + xp.log(total)).sum() - (1 - smoothing) * target_logits.sum()  # (9)
            if any(self.needs_input_grad):
                # Now dlogits is e / total, but the smaller (n, D) arrays take the division.
                e[at_target] -= (1 - smoothing) * total[:, 0]  # (10)
                self.dx[chunk] = e @ weight / total - smoothing / vocab_size * weight_sum  # (11)
            if self.needs_input_grad[1]:  # LoRA freezes W
                self.dweight = e.T @ (x[chunk] / total) + self.dweight  # (12)
            del logits, e  # so that the next chunk can have their memory
        return loss

    def backward(self, dy: Array) -> tuple[Array, Array | None]:
        return dy * self.dx, dy * self.dweight if self.needs_input_grad[1] else None


def _chunks(x: Array, vocab_size: int) -> list[slice]:
    """Slices that cut the rows of x into equal chunks. A GPU is fastest with a single one."""
    count = 1 + len(x) * vocab_size // LOGITS_IN_A_CHUNK if array_module(x) is np else 1
    return [slice(len(x) * i // count, len(x) * (i + 1) // count) for i in range(count)]
