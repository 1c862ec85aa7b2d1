"""Finding a GPU that works, or saying exactly why there is none."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from minitransformer.backend.arrays import Array, to_host
from minitransformer.errors import InputError, unknown, warn

DEVICES = ("auto", "cpu", "cuda")

why_cpu: ContextVar[str | None] = ContextVar("why_cpu", default=None)  # makes "auto" mean "cpu"


class NoGpuError(InputError):
    """No GPU can be used. `cause` is short enough for a note; the text adds the cure."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"Cannot use a GPU: {cause}. {cure}, or pass --device cpu.")
        self.cause, self.cure = cause, cure


class GpuMemoryError(InputError, MemoryError):
    """The GPU ran out of memory. The text says what to lower."""


@dataclass(frozen=True)
class Device:
    name: str  # "cpu" or "cuda"
    description: str


def choose_device(wanted: str = "auto") -> Device:
    """The device for `--device`. "auto" takes a GPU if one works."""
    if wanted not in DEVICES:
        raise unknown("device", wanted, DEVICES)
    if wanted == "cpu":
        return Device("cpu", "cpu")
    try:
        gpu = _working_gpu()
    except NoGpuError as error:
        if wanted == "cuda":
            raise
        return Device("cpu", f"cpu (no GPU: {error.cause})")
    if wanted == "auto" and (reason := why_cpu.get()):
        warn(f"Using the CPU and not the GPU, since {reason}.")
        return Device("cpu", f"cpu ({reason})")
    return Device("cuda", f"cuda ({gpu})")


def to_device(array: Array, device: str) -> Array:
    """`array` on "cpu" or "cuda"; not copied if it is there already."""
    if device == "cpu":
        return to_host(array)
    with when_out_of_memory(
        "Stop other programs on it, use a smaller model, or pass --device cpu."
    ):
        return import_cupy().asarray(array)


def import_cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except Exception as error:  # a broken install fails in many ways
        missing = isinstance(error, ModuleNotFoundError) and error.name == "cupy"
        raise NoGpuError(
            "CuPy is not installed" if missing else f"CuPy does not load ({first_line(error)})",
            'Install the one that fits your driver, with pip install "cupy-cuda12x[ctk]" '
            'or pip install "cupy-cuda13x[ctk]"',
        ) from error


def _working_gpu() -> str:
    """The name of the GPU, once it has computed something."""
    cupy = import_cupy()
    driver = None
    try:
        runtime = cupy.cuda.runtime
        driver = runtime.driverGetVersion()
        # CuPy loads its libraries on first use, so try a compiled kernel and a cuBLAS product.
        ones = cupy.ones((2, 2), dtype="float32")
        to_host(cupy.exp(ones) @ ones)
        return str(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())
    except Exception as error:
        raise _why_no_gpu(error, driver) from error


def _why_no_gpu(error: Exception, driver: int | None) -> NoGpuError:
    text = first_line(error)
    if driver == 0:  # CuPy's own error would blame a driver that is too old
        return NoGpuError(
            "no NVIDIA driver was found",
            "Install the driver if this machine has an NVIDIA card (on Colab, pick a GPU runtime)",
        )
    if driver and "cudaErrorInsufficientDriver" in text:
        return NoGpuError(
            f"the driver has CUDA {cuda_version(driver)}, which is too old for this CuPy",
            'Update the driver, or on CUDA 12 replace CuPy with pip install "cupy-cuda12x[ctk]"',
        )
    if "cudaErrorNoDevice" in text:
        return NoGpuError(
            "the driver sees no GPU",
            "Check that nvidia-smi lists the card, and that CUDA_VISIBLE_DEVICES does not hide it",
        )
    if is_out_of_memory(error):
        return NoGpuError("its memory is full", "Stop the other programs that nvidia-smi lists")
    return NoGpuError(
        f"CuPy could not compute on it ({text})",
        "Check that nvidia-smi lists the card, and a CUDA version as new as CuPy's. If a library "
        "is missing, install CuPy with its [ctk] extra",
    )


def has_tf32() -> bool:
    """Whether the GPU has TF32: products of float32 that keep only 10 bits of each factor."""
    return int(import_cupy().cuda.Device().compute_capability) >= 80


@contextmanager
def matmul_precision(device: str, tf32: bool) -> Iterator[None]:
    """Turn TF32 on or off for a block, for all threads. A CPU or an older GPU has none."""
    # CuPy's public switch, CUPY_TF32, is read only once. If a later CuPy moves this private one,
    # products are left as they are.
    core = getattr(import_cupy(), "_core", None) if device == "cuda" else None
    if core is None or not (hasattr(core, "set_compute_type") and has_tf32()):
        yield
        return
    before, kinds = core.get_compute_type("float32"), core._routines_linalg
    core.set_compute_type(
        "float32", kinds.COMPUTE_TYPE_TF32 if tf32 else kinds.COMPUTE_TYPE_DEFAULT
    )
    try:
        yield
    finally:
        core.set_compute_type("float32", before)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the GPU is full. CuPy's pool, CUDA and cuBLAS each have their own way to say so."""
    signs = ("OutOfMemoryError", "cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "ALLOC_FAILED")
    return any(sign in f"{type(error).__name__} {error}" for sign in signs)


@contextmanager
def when_out_of_memory(cure: str) -> Iterator[None]:
    """Inside the block, a full GPU raises an error that gives `cure`."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise GpuMemoryError(f"The GPU ran out of memory. {cure}") from error
        raise


def cuda_version(number: int) -> str:
    """12040 -> "12.4"."""
    return f"{number // 1000}.{number % 1000 // 10}"


def first_line(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if line.strip("=- ")), repr(error))
