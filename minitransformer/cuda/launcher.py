"""The one way in to a kernel.

CuPy hands a kernel bare addresses and raw bytes: it ignores strides and checks no type. So the
launcher reads each kernel's parameters from its source, and holds the arguments to them.
"""

import re
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from minitransformer.backend import array_module

WARP, THREADS = 32, 512  # threads in a warp and in a block, as in common.cuh
FILES = ("adam", "attention", "cross_entropy", "dropout", "embedding", "layer_norm", "rotary")
C_TYPES = {
    "bool": np.bool_,
    "float": np.float32,
    "int": np.int32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
}


class KernelArgument(NamedTuple):
    name: str
    dtype: np.dtype
    is_array: bool


def launch(name: str, threads: int, *arguments: Any) -> None:
    """Start the kernel `name` in at least `threads` threads. It does not wait for the result."""
    xp = array_module(arguments[0])
    if xp is np:
        raise TypeError(f"{name} runs on a GPU, but its first argument is on the host.")
    kernel, parameters = _compiled(xp, name)
    if len(arguments) != len(parameters):
        raise TypeError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}.")
    values = []
    for (label, dtype, is_array), x in zip(parameters, arguments, strict=True):
        if is_array:
            if not (isinstance(x, xp.ndarray) and x.dtype == dtype and x.flags.c_contiguous):
                raise TypeError(f"{label} of {name} must be a contiguous {dtype} array on the GPU.")
        elif isinstance(x, int) or (isinstance(x, float) and dtype.kind == "f"):
            x = dtype.type(x)  # an integer that does not fit raises OverflowError
        else:
            raise TypeError(f"{label} of {name} must be a Python number that fits {dtype}.")
        values.append(x)
    if threads:
        kernel((-(-threads // THREADS),), (THREADS,), tuple(values))


def source(file: str) -> str:
    """FILE.cu with the header pasted in, so that CuPy's cache notices a change to either."""
    folder = files(__package__)
    code, header = (
        folder.joinpath(name).read_text("ascii") for name in (f"{file}.cu", "common.cuh")
    )
    return code.replace('#include "common.cuh"', header)


def kernels_in(code: str) -> dict[str, list[KernelArgument]]:
    found = re.findall(r"__global__ void (\w+)\(([^)]*)\)", code)
    return {name: [_parameter(text) for text in texts.split(",")] for name, texts in found}


def _parameter(text: str) -> KernelArgument:
    *words, name = text.replace("*", " ").split()
    c_type = " ".join(word for word in words if word != "const")
    return KernelArgument(name, np.dtype(C_TYPES[c_type]), "*" in text)


@cache
def _compiled(xp: Any, name: str) -> tuple[Any, list[KernelArgument]]:
    for code in map(source, FILES):
        if parameters := kernels_in(code).get(name):
            return xp.RawModule(code=code).get_function(name), parameters
    raise TypeError(f"There is no kernel named {name}.")
