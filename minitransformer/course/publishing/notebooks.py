"""Notebooks built from a lesson's source. The same source always gives the same bytes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from minitransformer.course.authoring.adding import pack_name, packed
from minitransformer.course.authoring.catalogue import Cell, Lesson
from minitransformer.course.authoring.solutions import blanked, unmarked
from minitransformer.course.publishing import template
from minitransformer.files import write_whole, writing

SEED_LINE = re.compile(r"^SEED = 0\b", re.MULTILINE)
FOLDED = "<details>\n<summary><b>What happened, and why</b></summary>\n\n{}\n\n</details>"
GLOSSARY = "\n\n*`docs/glossary.md` gives the course's terms in English and Chinese (术语表).*"
WHERE_FILES_ARE = (
    "\n\n*The files named here are in the project's folder. Without that folder, run\n"
    "`minitransformer lessons NEW_FOLDER --handout` in a terminal, and look in its `reference`.*"
)
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def lesson_cells(lesson: Lesson, *, solutions: bool, claims: bool = False) -> list[Cell]:
    """The cells of a notebook: the lesson's opening, the cell for Colab, and then the rest."""
    colab = Cell("code", template("first_cell.txt").strip(), ("colab",))
    cells = []
    for cell in [lesson.cells[0], colab, *instructors_cells(lesson), *lesson.cells[1:]]:
        if "exercise" in cell.tags:
            cell = cell._replace(text=unmarked(cell.text) if solutions else blanked(cell.text))
        if "check" in cell.tags and not solutions:  # so that Jupyter's "Run All" goes on
            cell = cell._replace(tags=(*cell.tags, "raises-exception"))
        if "answer" in cell.tags:
            cell = cell._replace(text=FOLDED.format(cell.text))
        if claims or "claim" not in cell.tags:
            cells.append(cell)
    if not lesson.is_added:
        cells[-1] = cells[-1]._replace(text=cells[-1].text + GLOSSARY + WHERE_FILES_ARE)
    return cells


def instructors_cells(lesson: Lesson) -> list[Cell]:
    """The instructor's choices, if any, are a cell, so that they go where the notebook goes."""
    calls = [f'course.add_lesson("{pack_name(lesson)}")'] if lesson.is_added else []
    calls += ["course.withhold_solutions()"] if lesson.withholds_solutions else []
    code = "\n".join(["from minitransformer import course\n", *calls])
    return [Cell("code", code)] if calls else []


def with_seed(cells: Iterable[Cell], seed: int) -> list[Cell]:
    return [cell._replace(text=SEED_LINE.sub(f"SEED = {seed}", cell.text)) for cell in cells]


def notebook_text(cells: Iterable[Cell]) -> str:
    notebook = {
        "cells": [_as_json(index, cell) for index, cell in enumerate(cells)],
        "metadata": METADATA,
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def build(lesson: Lesson, folder: Path) -> Path:
    """Write the student's notebook, over whatever is there. For the project's own lessons/."""
    path = folder / f"{lesson.name}.ipynb"
    write_pack(lesson, folder)
    write_whole(path, notebook_text(lesson_cells(lesson, solutions=False)))
    return path


def hand_out(
    folder: Path, chosen: Sequence[Lesson], solutions: bool = False
) -> Iterator[tuple[Path, bool]]:
    """Write each notebook that `folder` lacks. Yield its path, and whether it was written."""
    for lesson in chosen:
        yield from write_pack(lesson, folder)
        path = folder / f"{lesson.name}{'_solution' if solutions else ''}.ipynb"
        text = notebook_text(lesson_cells(lesson, solutions=solutions))
        # Solutions pass their checks, and so would replace what the student has kept.
        yield write_new(path, text.replace("my_work", "solution_work") if solutions else text)


def write_pack(lesson: Lesson, folder: Path) -> list[tuple[Path, bool]]:
    """What must lie beside the notebook of an added lesson."""
    return [write_afresh(folder / pack_name(lesson), packed(lesson))] if lesson.is_added else []


def write_afresh(path: Path, content: bytes) -> tuple[Path, bool]:
    """`write_new` for a file that nobody edits, and that must not be out of date."""
    if path.is_file() and path.read_bytes() != content:
        write_whole(path, content)
        return path, True
    return write_new(path, content)


def write_new(path: Path, content: bytes | str) -> tuple[Path, bool]:
    """Write a file unless there is one. Return its path, and whether it was written."""
    if is_taken(path):
        return path, False
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)
    return path, True


def is_taken(path: Path) -> bool:
    return os.path.lexists(path)  # a broken link counts


def _as_json(index: int, cell: Cell) -> dict[str, Any]:
    metadata: dict[str, Any] = {"tags": list(cell.tags)} if cell.tags else {}
    if "colab" in cell.tags:
        metadata["jupyter"] = {"source_hidden": True}
    result = {
        "cell_type": cell.kind,
        "id": f"cell-{index}",
        "metadata": metadata,
        "source": cell.text.splitlines(keepends=True),
    }
    return result | {"execution_count": None, "outputs": []} if cell.kind == "code" else result
