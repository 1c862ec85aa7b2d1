"""Whether code keeps to itself, so that edited copies of it can run without leaving a trace.

Only what is listed here is trusted. This guards against accidents, and is no sandbox.
"""

import ast
import builtins
import math
import sys
from collections import Counter, defaultdict
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.config import Config

PACKAGES = {
    *("builtins", "numpy", "math", "statistics", "fractions", "itertools", "functools"),
    *("operator", "collections", "heapq", "bisect", "copy", "string", "re", "typing"),
}
OUR_PARTS = {"autograd", "backend", "config", "models", "nn", "ops", "optim", "symbols"}
REACHES_OUT = {  # as a function of those packages, or as a method of anything
    *("open", "input", "exec", "eval", "breakpoint", "help", "exit", "quit", "globals", "test"),
    *("save", "savez", "savez_compressed", "savetxt", "tofile", "dump", "memmap", "open_memmap"),
    *("load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "DataSource", "ctypeslib", "f2py"),
    *("seterr", "seterrcall", "setbufsize", "set_printoptions", "ctypes", "as_strided"),
    *("__import__", "__builtins__", "__globals__", "__bases__", "__mro__", "__subclasses__"),
}
PLAIN = {
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    slice,
    type(None),
    Config,
    np.random.Generator,
}
LARGEST = 10**6  # entries of arrays, with each Python object counted as 100


def keeps_to_itself(tree: ast.AST, names: dict[str, Any]) -> bool:
    """`names` holds what `tree` reads from its globals, apart from what it defines itself."""
    if not is_plain([value for value in names.values() if is_data(value)]):
        return False
    known = vars(builtins) | names
    for node in ast.walk(tree):
        for name, module, attribute in _imports(node):
            found = sys.modules.get(module)
            known[name] = getattr(found, attribute, None) if attribute else found
            if known[name] is None or not _is_trusted(known[name]):
                return False
    own = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
    own |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    for name in (own & vars(builtins).keys()) - names.keys() - {"open"}:  # as `input` often is
        del known[name]

    def value_of(node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute) and isinstance(
            owner := value_of(node.value), ModuleType
        ):
            return getattr(owner, node.attr, None)
        return known.get(node.id) if isinstance(node, ast.Name) else None

    owners = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if isinstance(value_of(node), ModuleType) and node not in owners:
            return False  # under another name, we could not follow what is done with it
        if isinstance(node, ast.Attribute):
            is_shared = isinstance(owner := value_of(node.value), ModuleType) or callable(owner)
            if node.attr in REACHES_OUT - {"eval"} or is_shared and type(node.ctx) is not ast.Load:
                return False
        if not _is_trusted(value_of(node)):
            return False
    return True


def is_data(value: Any) -> bool:
    return not (isinstance(value, ModuleType) or callable(value))


def _imports(node: ast.AST) -> list[tuple[str, str, str | None]]:
    """For each name that a statement imports: that name, the module, and the attribute."""
    if isinstance(node, ast.ImportFrom):
        return [(a.asname or a.name, node.module or "", a.name) for a in node.names]
    aliases = node.names if isinstance(node, ast.Import) else []
    return [(a.asname or a.name.partition(".")[0], a.name, None) for a in aliases]


def _is_trusted(value: Any) -> bool:
    if is_data(value):
        return True  # see is_plain, which need not look at it once for each use
    name = getattr(value, "__name__", "")
    home = name if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    # A bound method may change its owner, as np.random.rand changes NumPy's own generator.
    owner = None if isinstance(value, type) else getattr(value, "__self__", None)
    if name in REACHES_OUT or not isinstance(owner, ModuleType | None) or hasattr(value, "func"):
        return False
    if home is None:
        return isinstance(value, np.ufunc)
    package, part, *_ = f"{home.lstrip('_')}.".split(".")
    if package == "minitransformer":
        return not part or part in OUR_PARTS
    return package in PACKAGES and (part != "random" or name in ("numpy.random", "default_rng"))


def is_plain(value: Any) -> bool:
    """Whether it is data that a copy can stand for, and small enough to copy for every edit."""
    waiting, size = [value], 0
    while waiting and size <= LARGEST:
        value, size = waiting.pop(), size + 100
        is_leaf = type(value) is Tensor and value.node is None
        if (
            type(value) in (dict, Counter)
            or type(value) is defaultdict
            and value.default_factory in (int, float, list, set)
        ):
            waiting += islice(value.items(), LARGEST)
        elif type(value) in (list, tuple, set, frozenset):
            waiting += islice(value, LARGEST)
        elif is_leaf or type(value) is np.ndarray and not value.dtype.hasobject:
            size += math.prod(value.shape)
        elif not (type(value) in PLAIN or isinstance(value, np.generic | np.dtype)):
            return False
    return size <= LARGEST
