"""Whatever is imported is declared, and still installs on the Python and NumPy of years to come."""

import ast
import re
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SETUP = ConfigParser()
SETUP.read(ROOT / "setup.cfg", "utf-8")
LISTS = {
    "core": SETUP["options"]["install_requires"],
    **SETUP["options.extras_require"],
    "ci": (ROOT / ".ci" / "requirements.txt").read_text("utf-8"),
}
FOR_USERS = ["core", "lessons", "pretrained", "nbgrader", "otter", "mpi", "cuda13"]
PACKAGE_OF = {
    "cupy": "cupy-cuda13x",
    "markdown_it": "markdown-it-py",
    "otter": "otter-grader",
    "PIL": "pillow",
}


def test_requirements_have_lower_bounds_only_and_graphviz_is_not_among_them():
    lists = [text for name, text in LISTS.items() if name != "ci"]
    lines = [line.partition(";")[0].strip() for text in lists for line in text.splitlines() if line]
    assert any(line.startswith("numpy") for line in lines)
    for line in [*lines, "python" + SETUP["options"]["python_requires"]]:
        assert re.fullmatch(r"[\w.-]+(\[[\w,-]+\])?(>=[\d.]+)?", line), line
        assert "graphviz" not in line.lower()


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, level=0):
                yield module
            case ast.Call(function, [ast.Constant(str(module)), *_]):
                if ast.unparse(function).endswith(("import_module", "importorskip", "from_extra")):
                    yield module


@pytest.mark.parametrize(
    ("folder", "lists"),
    [
        ("minitransformer", FOR_USERS),
        ("tests", [*FOR_USERS, "test", "ci"]),
        ("benchmarks", [*FOR_USERS, "test", "ci", "benchmarks"]),
    ],
)
def test_every_imported_package_is_declared(folder, lists):
    """That another package happens to bring one along is not enough: its next release may not."""
    declared = {name for key in lists for name in re.findall(r"^[\w.-]+", LISTS[key], re.M)}
    used = {}
    for path in (ROOT / folder).rglob("*.py"):
        if path.parent.name == "project" or path.name == "15_all_yours.py":
            continue  # these import the student's project, and PyTorch only if it is there
        for module in (name.partition(".")[0] for name in imported_modules(path)):
            if module not in {*sys.stdlib_module_names, "minitransformer", "tests", "benchmarks"}:
                used[PACKAGE_OF.get(module, module.lower().replace("_", "-"))] = path
    assert "numpy" in used
    assert {name: path for name, path in used.items() if name not in declared} == {}
