"""Which code runs on a GPU: a kernel that has passed its self-check, or else the plain op."""

import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

from minitransformer import ops
from minitransformer.backend import Array, array_module
from minitransformer.backend.devices import first_line, is_out_of_memory, matmul_precision
from minitransformer.cuda.fused import FUSED, floats, fused_mask
from minitransformer.cuda.masks import hashed_mask, mask_key
from minitransformer.cuda.self_checks import CHECKS, Check
from minitransformer.progress import NOTES, is_shown

_wanted: ContextVar[bool] = ContextVar("kernels_wanted", default=True)
_faults: dict[tuple[Any, str], str | None] = {}  # for each cupy module and check that has run
_checking = threading.Lock()


@contextmanager
def plain() -> Iterator[None]:
    """Use no kernel of ours inside the block: a GPU then runs the very code that a CPU does."""
    token = _wanted.set(False)
    try:
        yield
    finally:
        _wanted.reset(token)


def fused_for(
    op: type[ops.Op], inputs: Sequence[Array | None], options: Mapping[str, Any]
) -> type[ops.Op]:
    """The class that should run `op` on these arrays."""
    fused = FUSED.get(op)
    if fused is None or not fused.takes(*inputs, **options):
        return op
    return fused if usable(op.__name__, CHECKS[op.__name__], inputs[0]) else op


def dropout_mask(like: Array, rate: float) -> Array:
    """The same numbers either way: through a kernel where that can be used, else in plain CuPy."""
    if floats(like) and usable("dropout mask", CHECKS["dropout mask"], like):
        return fused_mask(like, rate, mask_key())
    return hashed_mask(like, rate, mask_key())


def usable(name: str, check: Check, like: Array) -> bool:
    return _wanted.get() and fault_of(name, check, array_module(like)) is None


def fault_of(name: str, check: Check, xp: Any) -> str | None:
    """What is wrong with a kernel, or None. The first call runs its check, and warns of a fault."""
    if (xp, name) not in _faults:
        with _checking:
            if (xp, name) not in _faults:  # another thread may have got here first
                if is_shown() and not any(module is xp for module, _ in _faults):
                    print("Compiling and checking the GPU's kernels...", file=NOTES, flush=True)
                # An empty context: none of the caller's overrides, watchers or seeds apply.
                fault = _faults[xp, name] = Context().run(_run_check, check, xp)
                if fault:
                    warnings.warn(
                        f"The CUDA kernel for {name} is left out, since {fault}. Plain CuPy runs "
                        "instead, which is slower. `minitransformer doctor` checks every kernel.",
                        stacklevel=2,
                    )
    return _faults[xp, name]


def _run_check(check: Check, xp: Any) -> str | None:
    try:
        with matmul_precision("cuda", tf32=False):
            check(xp)
    except Exception as error:
        if is_out_of_memory(error):  # no fault of the kernel's
            raise
        return f"its self-check failed ({type(error).__name__}: {first_line(error)})"
    return None
