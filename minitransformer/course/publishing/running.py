"""Running a notebook in a real kernel, for tests, pages and slides. Needs the `lessons` extra."""

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from minitransformer.course.authoring.catalogue import Cell, lessons
from minitransformer.course.authoring.solutions import exercise_code, unmarked
from minitransformer.course.publishing.notebooks import notebook_text
from minitransformer.course.student.keeping import file_of
from minitransformer.errors import InputError

# Runs before the lesson. The kernel's own sockets belong to ZeroMQ, and are not affected.
OFFLINE = """
import socket as _socket

def _refuse(*arguments, **options):
    raise OSError("A lesson must run offline.")

_socket.socket.connect = _socket.getaddrinfo = _refuse
"""
CPU_TIME = "import time as _time; print(_time.process_time())"


def require_lessons_extra() -> None:
    if missing := [name for name in ("nbclient", "ipykernel", "ziamath") if not find_spec(name)]:
        raise InputError(
            f"This runs the lessons, and so needs {', '.join(missing)}. They come with the "
            f"`lessons` extra, or with: python -m pip install {' '.join(missing)}"
        )


def execute_solved(cells: Sequence[Cell], label: str) -> Any:
    """The notebook after a run on a full work folder. Progress goes to standard error."""
    from tqdm import tqdm

    count = sum(cell.kind == "code" for cell in cells) + 2  # `execute` adds two
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        tqdm(desc=label, total=count, unit="cell", leave=False, disable=None) as bar,
    ):
        if bar.disable:  # not a terminal
            bar.write(f"Running {label}...", file=sys.stderr)
        fill_with_solutions(Path(scratch, "my_work"))
        return execute(cells, Path(scratch), after_cell=bar.update)[0]


def execute(
    cells: Iterable[Cell], folder: Path, after_cell: Callable[[], object] = lambda: None
) -> tuple[Any, float]:
    """The notebook after a run in `folder` with no network, and the kernel's seconds of CPU."""
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from nbclient import NotebookClient

    text = notebook_text([Cell("code", OFFLINE), *cells, Cell("code", CPU_TIME)])
    notebook = nbformat.reads(text, as_version=4)
    resources = {"metadata": {"path": str(folder)}}
    client = NotebookClient(notebook, timeout=1200, startup_timeout=300, resources=resources)
    client.coalesce_streams, client.record_timing = True, False
    client.extra_arguments = ["--log-level=ERROR"]
    client.on_cell_executed = lambda **_: after_cell()
    # Use this very Python. A kernel that the user has registered may lack the package.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    client.execute()
    _, *notebook.cells, last = notebook.cells
    for cell in notebook.cells:
        for numbered in [cell, *cell.get("outputs", [])]:
            if numbered.get("execution_count"):
                numbered.execution_count -= 1
    return notebook, float(last.outputs[0].text)


def standard_error(notebook: Any) -> list[tuple[Any, str]]:
    """Each cell that wrote to standard error, with what it wrote."""
    return [
        (cell, output.text)
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if output.get("name") == "stderr"
    ]


def fill_with_solutions(folder: Path) -> None:
    """Make the work folder of a student who has written every part of the Transformer."""
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons():
        for exercise in lesson.exercises:
            if exercise.replaces is not None:
                code = unmarked(exercise_code(lesson, exercise))
                file_of(lesson, exercise, folder).write_text(code, "utf-8")
