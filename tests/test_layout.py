"""What import-linter cannot say about imports."""

import ast
import subprocess
import sys
from pathlib import Path

import minitransformer

PACKAGE = Path(minitransformer.__file__).parent


def test_no_part_takes_a_name_from_the_root():
    parts, found = {path.stem for path in PACKAGE.iterdir()}, []
    for path in PACKAGE.rglob("*.py"):
        if "sources" in path.parts:  # lessons are written as a user would write
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "minitransformer":
                found += [(path.name, name.name) for name in node.names if name.name not in parts]
            elif isinstance(node, ast.Import):
                found += [(path.name, n.name) for n in node.names if n.name == "minitransformer"]
    assert found == []


def test_lesson_1_runs_without_safetensors(tmp_path):
    lesson = PACKAGE / "course" / "sources" / "01_gradients.py"
    code = f"import sys, runpy; sys.modules['safetensors'] = None; runpy.run_path({str(lesson)!r})"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Kept in" in done.stdout, done.stderr
