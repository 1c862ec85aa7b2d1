"""Whether code keeps to itself, so that edited copies of it can run without leaving a trace.

Only what is listed here is trusted. This guards against accidents, and is no sandbox.
"""

import ast
import builtins
import sys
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
PLAIN = int | float | complex | str | bytes | range | slice | np.generic | np.dtype | None


def keeps_to_itself(tree: ast.AST, names: dict[str, Any]) -> bool:
    """`names` holds what `tree` reads from its globals, apart from what it defines itself."""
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

    for node in ast.walk(tree):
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
        return is_plain(value)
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
    if isinstance(value, dict):
        return is_plain(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(is_plain, value))
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    return isinstance(value, PLAIN | Tensor | Config | np.random.Generator)
