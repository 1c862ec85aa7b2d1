"""The stand-in's `cupy` module: its functions, each with the keywords that it may be given."""

import sys
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.gpu.stand_in import array as core
from tests.gpu.stand_in.array import computed, host_array, ndarray, operand, view_or_copy
from tests.gpu.stand_in.device import FULL_PRECISION, TF32, OutOfMemoryError, device
from tests.gpu.stand_in.kernels import RawModule, guarded

UFUNCS = ["abs", "add", "cos", "exp", "isfinite", "log", "maximum", "minimum", "multiply"]
UFUNCS += ["fmax", "fmin", "rint", "sign", "sin", "sqrt", "subtract", "tanh"]


def array(value, dtype=None):
    device.counts.calls += 1  # an upload goes through pinned memory, and does not wait
    source = value._host if isinstance(value, ndarray) else value
    return core.allocated(np.array(source, dtype))


def asarray(value, dtype=None):
    if not isinstance(value, ndarray):
        return array(value, dtype)
    return value.astype(dtype or value.dtype, copy=False)


def ascontiguousarray(value, dtype=None):
    return view_or_copy(np.ascontiguousarray(host_array(value), dtype), value)


def empty(shape, dtype=float):
    device.counts.views += 1
    return core.allocated(guarded(shape, dtype))


def filled(value, shape, dtype=float):
    host = guarded(shape, dtype)
    host[...] = value
    return computed(host)


def like(make):
    return lambda other, dtype=None: make(host_array(other).shape, dtype or other.dtype)


def joined(join, parts, axis=0):
    parts = [host_array(part) for part in parts]
    # CuPy copies up to eight parts one by one. For more it uploads three tables, for one kernel.
    device.counts.calls += len(parts) - 1 if len(parts) <= 8 else 3
    return computed(join(parts, axis=axis))


def split(x, cuts, axis=0):
    return [view_or_copy(part, x) for part in np.split(host_array(x), cuts, axis=axis)]


def where(condition, x, y):
    return computed(np.where(host_array(condition), operand(x), operand(y)))


def add_at(x, key, values):
    if x.dtype not in ("int32", "uint32", "uint64", "float16", "float32", "float64"):
        raise TypeError(f"cupy.add.at does not support {x.dtype}")
    device.counts.calls += 1
    np.add.at(host_array(x), core.host_key(key, x.shape)[0], operand(values))


zeros, ones = partial(filled, 0), partial(filled, 1)
FUNCTIONS = {
    "arange": (lambda *bounds, dtype=None: computed(np.arange(*bounds, dtype=dtype)), "dtype"),
    "array": (array, "dtype"),
    "asarray": (asarray, "dtype"),
    "ascontiguousarray": (ascontiguousarray, ""),
    "broadcast_to": (lambda x, shape: view_or_copy(np.broadcast_to(host_array(x), shape), x), ""),
    "concatenate": (partial(joined, np.concatenate), "axis"),
    "empty": (empty, "dtype"),
    "empty_like": (like(empty), "dtype"),
    "matmul": (core.matmul, ""),
    "ones": (ones, "dtype"),
    "ones_like": (like(ones), "dtype"),
    "split": (split, "axis"),
    "stack": (partial(joined, np.stack), "axis"),
    "where": (where, ""),
    "zeros": (zeros, "dtype"),
    "zeros_like": (like(zeros), "dtype"),
    **{name: (getattr(ndarray, name), "axis keepdims") for name in ("max", "mean", "sum")},
    **{name: (partial(core.compute, getattr(np, name)), "out") for name in UFUNCS},
}


def _strict(name, function, keywords):
    def call(*arguments, **options):
        core.require_keywords(name, options, keywords)
        return function(*arguments, **options)

    return call


def _synchronize():
    device.counts.waits += 1


def _set_compute_type(dtype, compute_type):
    assert np.dtype(dtype) == np.float32
    assert compute_type != TF32 or int(device.compute_capability) >= 80, "CuPy would warn"
    device.compute_type = compute_type


def new_module():
    cupy = ModuleType("cupy")
    vars(cupy).update({name: _strict(name, *entry) for name, entry in FUNCTIONS.items()})
    cupy.add.at = add_at
    cupy.__version__ = "0 (a stand-in)"
    cupy.ndarray, cupy.RawModule, cupy.finfo = ndarray, RawModule, np.finfo
    cupy.float32, cupy.float64, cupy.int64 = np.float32, np.float64, np.int64
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_all_blocks=lambda: None)
    cupy.cuda = SimpleNamespace(
        Device=lambda: SimpleNamespace(compute_capability=device.compute_capability),
        memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
        runtime=SimpleNamespace(
            deviceSynchronize=_synchronize,
            driverGetVersion=lambda: 13000,
            getDevice=lambda: 0,
            getDeviceCount=lambda: 1,
            setDevice=lambda number: None,
            getDeviceProperties=lambda number: {"name": b"a stand-in on the CPU"},
            memGetInfo=lambda: (15 * 2**30, 16 * 2**30),
            runtimeGetVersion=lambda: 13000,
        ),
    )
    cupy._core = SimpleNamespace(
        get_compute_type=lambda dtype: device.compute_type,
        set_compute_type=_set_compute_type,
        _routines_linalg=SimpleNamespace(
            COMPUTE_TYPE_DEFAULT=FULL_PRECISION, COMPUTE_TYPE_TF32=TF32
        ),
    )
    return cupy


_SHARED = new_module()


@contextmanager
def installed(fresh=False):
    """Inside the block, `import cupy` gives the stand-in. A fresh one has checked no kernel yet."""
    before = {name: sys.modules[name] for name in ["cupy"] if name in sys.modules}
    sys.modules["cupy"] = cupy = new_module() if fresh else _SHARED
    device.reset()
    try:
        yield cupy
    finally:
        sys.modules.pop("cupy", None)
        sys.modules.update(before)
