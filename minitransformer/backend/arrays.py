"""The backend switch: an array itself says whether NumPy or CuPy works on it."""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a numpy.ndarray on the host, or a cupy.ndarray on a GPU
Shape: TypeAlias = tuple[int, ...]


def array_module(array: object) -> Any:
    """`cupy` for an array on a GPU, else `numpy`. By habit the result is named `xp`."""
    cupy = sys.modules.get("cupy")  # not imported yet: then no array can be on a GPU
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def is_array(value: object) -> bool:
    return isinstance(value, array_module(value).ndarray)


def device_of(array: Array) -> str:
    return "cpu" if array_module(array) is np else "cuda"


def to_host(array: Array) -> np.ndarray:
    """`array` as a NumPy array. From a GPU, this waits until the array has been computed."""
    return np.asarray(array) if array_module(array) is np else array.get()


def on_device_of(other: Array, array: Array, dtype: Any = None) -> Array:
    """`array` on the device where `other` is; not copied if it is there already."""
    xp = array_module(other)
    return xp.asarray(to_host(array) if xp is np else array, dtype=dtype)
