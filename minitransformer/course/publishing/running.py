"""Running a notebook in a real kernel, for tests, pages and slides. Needs the `lessons` extra."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from minitransformer.course.authoring.catalogue import Cell, Lesson, lessons
from minitransformer.course.authoring.solutions import exercise_code, unmarked
from minitransformer.course.publishing.notebooks import notebook_text, write_pack
from minitransformer.course.student.keeping import file_of
from minitransformer.errors import InputError

# Runs before the lesson. The kernel's own sockets belong to ZeroMQ, and are not affected.
OFFLINE = """
import os as _os, socket as _socket

_os.environ["HF_HUB_OFFLINE"] = "1"  # `fetch_models` has filled the cache

def _refuse(*arguments, **options):
    raise OSError("A lesson must run offline.")

_socket.socket.connect = _socket.getaddrinfo = _refuse
"""
CPU_TIME = "import time as _time; print(_time.process_time())"
MODEL_NAME = re.compile(r'"(hf:\w[\w.-]*/[\w.-]+)"')
NOT_RUN = "This cell was not run, because the lesson's pretrained models could not be had."


def require_lessons_extra(*more: str) -> None:
    needed = ("nbclient", "ipykernel", "ziamath", *more)
    if missing := [name for name in needed if not find_spec(name)]:
        raise InputError(
            f"This runs the lessons, and so needs {', '.join(missing)}. They come with the "
            f"`lessons` extra, or with: python -m pip install {' '.join(missing)}"
        )


def fetch_models(cells: Sequence[Cell]) -> str | None:
    """Download each "hf:OWNER/NAME" in the code, as the kernel cannot. Or return why that fails.

    Only `long` cells may load a model, so without them there is nothing to fetch.
    """
    from minitransformer.pretrained.hub import UnavailableError
    from minitransformer.pretrained.loading import Checkpoint

    if not any("long" in cell.tags for cell in cells):
        return None
    code = "\n".join(cell.text for cell in cells if cell.kind == "code")
    try:
        for name in dict.fromkeys(MODEL_NAME.findall(code)):
            Checkpoint(name).repository.weight_files()
    except UnavailableError as error:
        return str(error)
    return None


def execute_solved(lesson: Lesson, cells: Sequence[Cell]) -> Any:
    """These cells of a lesson after a run on a full work folder. Progress goes to standard error.

    If its models cannot be had, each `long` cell says so in place of its output.
    """
    from tqdm import tqdm

    if reason := fetch_models(cells):
        print(f"Skipping the long cells of {lesson.title}. {reason}", file=sys.stderr)
    count = sum(cell.kind == "code" for cell in cells) + 2  # `execute` adds two
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        tqdm(desc=lesson.title, total=count, unit="cell", leave=False, disable=None) as bar,
    ):
        if bar.disable:  # not a terminal
            bar.write(f"Running {lesson.title}...", file=sys.stderr)
        fill_with_solutions(Path(scratch, "my_work"), every_exercise=True)
        write_pack(lesson, Path(scratch))
        return execute(cells, Path(scratch), after_cell=bar.update, skip_long=bool(reason))[0]


def execute(
    cells: Iterable[Cell],
    folder: Path,
    after_cell: Callable[[], object] = lambda: None,
    skip_long: bool = False,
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
    if skip_long:
        client.skip_cells_with_tag = "long"
    client.on_cell_executed = lambda **_: after_cell()
    # Use this very Python. A kernel that the user has registered may lack the package.
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    client.execute()
    _, *notebook.cells, last = notebook.cells
    for cell in notebook.cells:
        if skip_long and "long" in cell.metadata.get("tags", []):
            cell.outputs = [nbformat.v4.new_output("stream", name="stdout", text=NOT_RUN)]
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


def fill_with_solutions(folder: Path, every_exercise: bool = False) -> None:
    """Make the work folder of a student who has written every part of the Transformer."""
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons():
        for exercise in lesson.exercises:
            if every_exercise or exercise.replaces is not None:
                code = unmarked(exercise_code(lesson, exercise))
                file_of(lesson, exercise, folder).write_text(code, "utf-8")
