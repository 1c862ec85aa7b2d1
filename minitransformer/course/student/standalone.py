"""Writing a notebook's function or class as a file, with the imports and helpers that it uses.

Each name is followed to the value that it has now, so cells may have run in any order.
"""

import ast
import inspect
import linecache
import site
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from minitransformer.course.authoring.solutions import global_names, text_of

LARGEST_ARRAY = 10_000  # entries


class NotStandalone(Exception):
    """The work uses something that cannot be written out. The text says what, and the cure."""


def standalone_source(work: Any, name: str) -> str:
    """Python source that defines `work` as `name`, and needs only installed packages."""
    script = _Script()
    script.add(name, work)
    imports = sorted(script.imports, key=lambda line: (line.startswith("from"), line))
    return "\n\n\n".join(filter(None, ["\n".join(imports), *script.definitions])) + "\n"


class _Script:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.names: set[str] = set()

    def add(self, name: str, value: Any) -> None:
        if name in self.names:
            return
        self.names.add(name)
        if isinstance(value, ModuleType):
            self.imports.add(_import_module(name, value))
        elif line := _import_from(name, value):
            self.imports.add(line)
        elif inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value)):
            self._add_definition(name, value)
        else:
            self.definitions.append(f"{name} = {self._literal(name, value)}")

    def _add_definition(self, name: str, value: Any) -> None:
        own_name = value.__name__
        if own_name not in (name, "<lambda>"):
            self.add(own_name, value)
            self.definitions.append(f"{name} = {own_name}")
            return
        code, namespace = _definition(name, inspect.unwrap(value))
        for used in sorted(global_names(code) & namespace.keys()):
            if not used.startswith("__"):
                self.add(used, namespace[used])
        self.definitions.append(code)

    def _literal(self, name: str, value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic) and value.size <= LARGEST_ARRAY:
            self.imports.add("import numpy")
            entries = self._literal(name, value.tolist())
            if isinstance(value, np.generic):
                return f"numpy.{type(value).__name__}({entries})"
            return f"numpy.array({entries}, dtype={str(value.dtype)!r})"
        if isinstance(value, float) and not np.isfinite(value):
            return f'float("{value}")'
        if value is None or isinstance(value, int | float | complex | str | bytes | range | slice):
            return repr(value)
        if type(value) is dict:
            pairs = (f"{self._literal(name, k)}: {self._literal(name, value[k])}" for k in value)
            return "{" + ", ".join(pairs) + "}"
        if type(value) in (list, tuple, set, frozenset):
            items = "[" + ", ".join(self._literal(name, item) for item in value) + "]"
            return items if type(value) is list else f"{type(value).__name__}({items})"
        raise NotStandalone(
            f"it uses `{name}`, a {type(value).__name__} from another cell. "
            "Make that inside your own function or class"
        )


def _definition(name: str, value: Any) -> tuple[str, dict[str, Any]]:
    """The statement that made a function or class, and the namespace in which it ran."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    functions = [f for f in members if inspect.isfunction(f)]
    for function in functions:  # Python records where a function was typed, but not a class
        code = "".join(linecache.getlines(function.__code__.co_filename))
        if found := _statement(name, code, function.__code__.co_firstlineno):
            return found, function.__globals__
    namespace = vars(sys.modules[value.__module__])
    texts = namespace.get("_ih") or ["".join(linecache.getlines(namespace.get("__file__", "")))]
    for code in reversed(texts):  # `_ih` holds every cell that IPython has run
        if inspect.isclass(value) and (found := _statement(name, code)):
            return found, namespace
    raise NotStandalone(f"the source of `{name}` was not found. Define it at the top of a cell")


def _statement(name: str, code: str, line: int | None = None) -> str | None:
    """The top-level statement of `code` that defines `name`, and that includes `line` if given."""
    try:
        statements = ast.parse(code).body
    except SyntaxError:
        if "IPython" not in sys.modules:
            return None
        from IPython.core.inputtransformer2 import TransformerManager

        plain = TransformerManager().transform_cell(code)  # a cell with %magics
        return None if plain == code else _statement(name, plain)
    for statement in reversed(statements):
        defines = statement.targets[0] if isinstance(statement, ast.Assign) else statement
        if name in (getattr(defines, "name", None), getattr(defines, "id", None)):
            text, last = text_of(statement, code), statement.end_lineno or 0
            if line is None or last - text.count("\n") <= line <= last:
                return text
    return None


def _import_module(name: str, module: ModuleType) -> str:
    if not _is_installed(module):
        raise NotStandalone(
            f"it uses your own module `{module.__name__}`, which another folder would lack. "
            f"Write `from {module.__name__} import ...` instead, and those parts are kept too"
        )
    package, _, last = module.__name__.rpartition(".")
    line = f"from {package} import {last}" if package else f"import {last}"
    return line if last == name else f"{line} as {name}"


def _import_from(name: str, value: Any) -> str | None:
    """The import for a function or class of an installed package, by its shortest path."""
    own_name = getattr(value, "__name__", None)
    if not isinstance(own_name, str):
        return None
    path = (getattr(value, "__module__", None) or type(value).__module__).split(".")
    for length in range(1, len(path) + 1):
        module = sys.modules.get(".".join(path[:length]))
        if module and _is_installed(module) and getattr(module, own_name, None) is value:
            line = f"from {module.__name__} import {own_name}"
            return line if own_name == name else f"{line} as {name}"
    return None


def _is_installed(module: ModuleType) -> bool:
    package = module.__name__.partition(".")[0]
    if package == "minitransformer" or package in sys.stdlib_module_names:
        return True
    homes = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    file = getattr(module, "__file__", None)
    return bool(file) and package != "__main__" and any(map(Path(str(file)).is_relative_to, homes))
