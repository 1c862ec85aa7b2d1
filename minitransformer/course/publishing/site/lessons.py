"""A lesson as a page: its text, its code, and what the code printed and drew."""

import json
from base64 import b64decode
from hashlib import sha256
from pathlib import Path
from typing import Any

from minitransformer.course.authoring.catalogue import Cell, Lesson
from minitransformer.course.authoring.solutions import blanked, unmarked
from minitransformer.course.publishing.markup import WHOSE_WORK, output_html
from minitransformer.course.publishing.notebooks import FOLDED, GLOSSARY, instructors_cells
from minitransformer.course.publishing.running import execute_solved
from minitransformer.files import write_whole

SOLUTION = "<details>\n<summary><b>Show the solution</b></summary>\n\n{}\n\n</details>"
NOT_RUN = "*This lesson was not run for this copy of the site, so its code has no outputs.*"
SILENT = {"setup", "check"}  # these cells speak of a work folder, and a visitor has none


def run_lesson(lesson: Lesson, kept: Path) -> None:
    """Run the solved lesson, and keep the outputs of each cell."""
    first = instructors_cells(lesson)
    ran = execute_solved(lesson, first + _cells(lesson)).cells[len(first) :]
    for old in kept.glob(f"{lesson.name}-*.json"):
        old.unlink()
    write_whole(outputs_file(lesson, kept), json.dumps([cell.get("outputs", []) for cell in ran]))


def lesson_page(lesson: Lesson, kept: Path) -> dict[str, str | bytes]:
    """The page in MyST and its figures, by their names."""
    cells, path = _cells(lesson), outputs_file(lesson, kept)
    outputs = json.loads(path.read_bytes()) if path.is_file() else [[]] * len(cells)
    parts: list[str] = []
    files: dict[str, str | bytes] = {}
    for cell, results in zip(cells, outputs, strict=True):
        parts.append(_cell_text(cell))
        for output in [] if SILENT & set(cell.tags) else results:
            if picture := output.get("data", {}).get("image/png"):
                name = f"{lesson.name}-{len(files) + 1}.png"
                files[name] = b64decode(picture)
                width = output["metadata"].get("image/png", {}).get("width", "100%")
                options = f":width: {width}\n:alt: The figure that this code draws"
                parts.append(_fenced(f"{{image}} {name}", options))
            else:
                parts.append(_output_text(output))
    if not path.is_file():
        parts.insert(1, NOT_RUN)
    return files | {f"{lesson.name}.md": "\n\n".join(parts) + GLOSSARY}


def _cells(lesson: Lesson) -> list[Cell]:
    return [cell for cell in lesson.cells if "claim" not in cell.tags]


def outputs_file(lesson: Lesson, kept: Path) -> Path:
    """It is named after the source, so that outputs never stand beside other code."""
    return kept / f"{lesson.name}-{sha256(lesson.source.encode()).hexdigest()[:12]}.json"


def _cell_text(cell: Cell) -> str:
    if cell.kind == "markdown":
        return FOLDED.format(cell.text) if "answer" in cell.tags else cell.text
    stub = _fenced("python", blanked(cell.text))
    if "exercise" not in cell.tags:
        return stub
    return f"{stub}\n\n{SOLUTION.format(_fenced('python', unmarked(cell.text)))}"


def _output_text(output: Any) -> str:
    if "text/markdown" in output.get("data", {}):
        return "\n".join(f"> {line}" for line in output["data"]["text/markdown"].splitlines())
    if output["output_type"] == "stream":
        output = {"text": WHOSE_WORK.sub("", output["text"]).strip("\n")}
        if not output["text"]:
            return ""
    html = output_html(output)  # empty for a progress bar that has been cleared
    return html and _fenced("{raw} html", f'<div class="output">{html}</div>')


def _fenced(kind: str, text: str) -> str:
    return f"~~~~~~~~{kind}\n{text}\n~~~~~~~~"
