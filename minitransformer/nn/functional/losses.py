"""Cross-entropy, for a loop of your own. The models use `linear_cross_entropy`."""

from typing import Any

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor, dispatch
from minitransformer.backend import to_host
from minitransformer.errors import unknown
from minitransformer.nn import composed
from minitransformer.nn.functional.arguments import require_rate, require_shapes, token_ids
from minitransformer.nn.functional.joining import stack

REDUCTIONS = ("mean", "sum", "none")


def cross_entropy(
    logits: Tensor,
    targets: Any,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """The losses of logits (..., V) for integer targets (...): their "mean", "sum", or "none".

    The vocabulary is the last axis. A target that is `ignore_index` has a loss of 0, and does not
    count in the mean. With no target that counts, the mean is 0.
    """
    logits, targets = as_tensor(logits), to_host(targets)
    if reduction not in REDUCTIONS:
        raise unknown("reduction", reduction, REDUCTIONS)
    require_rate("label_smoothing", label_smoothing, may_be_one=True)
    fits = logits.ndim > 0 and targets.shape == logits.shape[:-1]
    rule = "logits (..., V) and targets (...)"
    require_shapes(fits, "cross_entropy", rule, logits=logits, targets=targets)
    rows = logits if logits.ndim == 2 else logits.reshape(targets.size, logits.shape[-1])  # (N, V)
    ids = token_ids(targets.reshape(-1), rows, rows.shape[1], ignored=ignore_index)

    def summed(rows: Tensor, ids: Any) -> Tensor:
        options = {"ignore_index": ignore_index, "label_smoothing": float(label_smoothing)}
        return apply(ops.CrossEntropy, rows, targets=ids, **options)

    if reduction != "none":
        total, count = summed(rows, ids), int((targets != ignore_index).sum())
        return total if reduction == "sum" else total / max(count, 1)
    if dispatch.is_overridden(ops.CrossEntropy):  # the user's op sums, so it gets a row at a time
        losses = stack(summed(rows[n : n + 1], ids[n : n + 1]) for n in range(len(ids)))
    else:
        losses = composed.row_losses(rows, ids, ignore_index, label_smoothing)
    return losses.reshape(targets.shape)
