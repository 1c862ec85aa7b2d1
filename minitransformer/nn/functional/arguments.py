"""Checks on the arguments of `nn.functional`, so that the ops can be nothing but mathematics."""

from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, Shape, array_module, on_device_of, to_host
from minitransformer.errors import InputError, warn


def require_shapes(holds: bool, function: str, rule: str, **given: Any) -> None:
    if not holds:
        found = ", ".join(f"{name} {x.shape}" for name, x in given.items() if x is not None)
        raise InputError(f"{function} needs {rule}, but got {found}.")


def require_rate(name: str, value: float, *, may_be_one: bool = False) -> None:
    if not (0 <= value < 1 or (may_be_one and value == 1)):
        top = "at most 1" if may_be_one else "below 1"
        raise InputError(f"{name} must be at least 0 and {top}, not {value}.")


def first_position(start: Any) -> int:
    if not (isinstance(start, int | np.integer) and start >= 0):
        raise InputError(f"start must be a whole number from 0 up, not {start!r}.")
    return int(start)


def norm_eps(eps: float) -> float:
    if not eps >= 0:
        raise InputError(f"eps must be a number from 0 up, not {eps}.")
    return float(eps)


def broadcast_shape(*shapes: Shape) -> Shape | None:
    try:
        return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def token_ids(ids: Any, table: Tensor, count: int, ignored: int | None = None) -> Array:
    """A copy of `ids` beside `table`. Checked on the host, since a GPU wraps a bad id silently."""
    ids = to_host(ids)
    if ids.dtype.kind not in "iu" and ids.size:
        raise InputError(f"Token ids must be integers, not {ids.dtype}.")
    ids = ids.astype(np.int64)
    wrong = ids[((ids < 0) | (ids >= count)) & (True if ignored is None else ids != ignored)]
    if wrong.size:
        raise InputError(f"Token id {wrong[0]} is outside the vocabulary, 0 to {count - 1}.")
    return on_device_of(table.data, ids)


def attention_mask(mask: Any, scores_shape: Shape, like: Tensor) -> Array:
    mask = array_module(mask).asarray(mask)
    if mask.dtype != bool:
        raise InputError(
            f"A mask must be boolean, True where a query may attend, but this one is {mask.dtype}. "
            "Use mask != 0 for ones and zeros, or mask == 0 for a mask of 0 and -inf."
        )
    if not mask.ndim or broadcast_shape(mask.shape, scores_shape) != scores_shape:
        raise InputError(
            f"A mask of shape {mask.shape} does not fit scores of shape {scores_shape}. "
            "To mask by sentence, give it as many axes as the scores, as in mask[:, None]."
        )
    if 1 < mask.ndim < len(scores_shape) and len(mask) == scores_shape[0] > 1:
        _warn_if_by_sentence(mask, scores_shape)
    return on_device_of(like.data, mask)


def _warn_if_by_sentence(mask: Array, scores_shape: Shape) -> None:
    """Broadcasting lines axes up from the right, so a first axis of length B misses the batch."""
    if mask.shape == (len(mask), len(mask)) and (
        array_module(mask) is not np or mask.diagonal().all() and not np.triu(mask, 1).any()
    ):
        return  # a causal mask; on a GPU, to look would make every step wait
    axes = ", ".join(["None"] * (len(scores_shape) - mask.ndim))
    warn(
        f"The first axis of this mask {mask.shape} is as long as the batch, but in the scores "
        f"{scores_shape} it lands on the {'queries' if mask.ndim == 2 else 'heads'}. To mask by "
        f"sentence, pass mask[:, {axes}]. If all sentences share it, pass mask[{axes}]."
    )
