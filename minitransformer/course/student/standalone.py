"""Writing a notebook's function or class as a file, with the imports and helpers that it uses.

Each name is followed to the value that it has now, so cells may have run in any order.
"""

import inspect
import site
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from minitransformer.checking.repair.definitions import definition_of, global_names
from minitransformer.course.authoring.solutions import text_of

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
        if (found := definition_of(name, inspect.unwrap(value))) is None:
            raise NotStandalone(
                f"the source of `{name}` was not found. Define it at the top of a cell"
            )
        code, namespace = text_of(found.statement, found.code), found.namespace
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
