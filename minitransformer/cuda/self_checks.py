"""Before a kernel is trusted, it must match the plain code on this very GPU.

The plain code runs on the host, in float64. So it shares no fault with the GPU, and CuPy need not
compile a dozen small kernels that training would never use.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from minitransformer import ops
from minitransformer.backend import Array, to_host
from minitransformer.cuda.fused import FUSED, fused_mask
from minitransformer.cuda.masks import hashed_mask

Check: TypeAlias = Callable[[Any], None]  # is given the cupy module, and raises if all is not well

TOLERANCE = 1e-4  # of the largest entry: far above float32's rounding, and far below a mistake


class MismatchError(Exception):
    """A kernel ran, but its numbers are wrong."""


def require_close(what: str, found: Array, wanted: np.ndarray) -> None:
    found = to_host(found)
    if found.shape != np.shape(wanted):
        raise MismatchError(f"{what} has shape {found.shape} instead of {np.shape(wanted)}")
    error = np.abs(found - wanted).max()
    if not error <= TOLERANCE * np.abs(wanted).max():  # true for NaN too
        raise MismatchError(f"{what} is off by {error:.3g}")


def check_op(op: type[ops.Op], xp: Any) -> None:
    random = np.random.default_rng(0)
    shapes, options = _sample(op, random)
    inputs = [random.standard_normal(shape) for shape in shapes]
    plain, fused = op(), FUSED[op]()

    def upload(x: Any) -> Any:
        if not isinstance(x, np.ndarray):
            return x
        return xp.asarray(x.astype(np.float32) if x.dtype.kind == "f" else x)

    y = plain.forward(*inputs, **options)
    on_gpu = {name: upload(value) for name, value in options.items()}
    require_close("its output", fused.forward(*map(upload, inputs), **on_gpu), y)
    dy = np.asarray(random.standard_normal(np.shape(y)))
    gradients = zip(_listed(fused.backward(upload(dy))), _listed(plain.backward(dy)), strict=True)
    for position, (found, wanted) in enumerate(gradients):
        require_close(f"the gradient of input {position}", found, wanted)


def check_mask(xp: Any) -> None:
    like, rate, key = np.zeros((3, 333), np.float32), 0.3, 2**63 + 12345
    found = fused_mask(xp.asarray(like), rate, key)
    require_close("its mask", found, hashed_mask(like, rate, key))


def _sample(op: type[ops.Op], random: Any) -> tuple[list[tuple[int, ...]], dict[str, Any]]:
    """Input shapes and options. The sizes are odd, and spill over a warp or a block."""
    if op is ops.LayerNorm:
        return [(5, 27, 45), (45,), (45,)], {"eps": 0.01}
    if op is ops.Attention:
        mask = random.random((2, 3, 4, 35)) < 0.7
        mask[0, 1, 2] = False  # a query that may attend to nothing
        return [(2, 3, 4, 33), (2, 3, 35, 33), (2, 3, 35, 33)], {"mask": mask}
    if op is ops.Rotary:
        return [(2, 3, 7, 34)], {"start": 2}
    if op is ops.ResidualDropout:
        return [(3, 333), (3, 333)], {"keep": 2.0 * random.integers(2, size=(3, 333))}
    if op is ops.Embedding:  # many rows for each token, so that they do collide
        return [(5, 45)], {"ids": random.integers(4, size=(8, 25))}
    options = {"targets": np.array([0, 7, 600, 3]), "label_smoothing": 0.1}
    if op is ops.CrossEntropy:
        return [(4, 601)], {**options, "ignore_index": 7}
    return [(4, 9), (601, 9)], options


def _listed(gradients: Any) -> Sequence[Array]:
    return gradients if isinstance(gradients, tuple) else [gradients]


CHECKS: dict[str, Check] = {op.__name__: partial(check_op, op) for op in FUSED}
CHECKS["dropout mask"] = check_mask
