"""Work folders to export, and ways to run what comes out."""

import ast
import os
import subprocess
import sys
from types import ModuleType

from benchmarks.answers import run_cell
from minitransformer import course
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import exercise_code, unmarked
from minitransformer.course.exporting.answers import adapted
from minitransformer.course.exporting.template import FILES, slots
from minitransformer.course.student.keeping import file_of

FILE_OF = {name: file for file in FILES for name in slots(file)}
PAIRS = "".join(f"the {'big ' * (n % 3)}dog {n}\tder Hund {n} läuft\n" for n in range(40))
TINY = "--steps 3 --width 8 --heads 2 --batch-tokens 80"
# As `python FILE` does, but where nothing is installed except NumPy.
ONLY_NUMPY = """
import runpy, sys
from importlib.machinery import PathFinder
class Absent:
    def find_spec(name, path, target=None):
        spec = None if path else PathFinder.find_spec(name)
        is_installed = "-packages" in str(spec and spec.origin)
        if name == "minitransformer" or is_installed and name != "numpy":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def solution_of(name):
    return unmarked(exercise_code(*find_exercise(name)))


def answers_with(**codes):
    """An answer for each slot: the student's `codes`, and else ours."""
    return {
        name: adapted(
            *find_exercise(name), codes.get(name) or solution_of(name), file, name in codes
        )
        for name, file in FILE_OF.items()
    }


def write_work(folder, codes):
    folder.mkdir(exist_ok=True)
    for name, code in codes.items():
        file_of(*find_exercise(name), folder).write_text(code, "utf-8")
    return folder


def keep_from_cells(name, cells):
    """Pass an exercise as in a notebook, so that the course itself writes the kept file."""
    module = sys.modules["notebook"] = ModuleType("notebook")
    for cell in cells:
        run_cell(cell, module)
    course.check(name, getattr(module, find_exercise(name)[1].defines))


def python(project, command, typed=b""):
    words = [sys.executable, "-c", ONLY_NUMPY, *command.split()]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(words, cwd=project, input=typed, capture_output=True, env=environment)


def use(project):
    """Run each of the project's programs."""
    (project / "pairs.tsv").write_text(PAIRS, "utf-8")
    for command in [f"train.py pairs.tsv {TINY}", "translate.py", "test_gradients.py"]:
        done = python(project, command, b"the dog 7\n")
        assert done.returncode == 0 and done.stdout, done.stderr.decode()


def text_of(project):
    return "".join(path.read_text("utf-8") for path in sorted(project.glob("*.py")))


def definition(code, name):
    (node,) = [x for x in ast.parse(code).body if getattr(x, "name", None) == name]
    return ast.get_source_segment(code, node)
