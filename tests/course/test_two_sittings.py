"""Lesson 3 says which cells to run again after a break. They must be enough."""

import pytest

from minitransformer.course.authoring.catalogue import find_lesson
from minitransformer.course.publishing.notebooks import lesson_cells
from minitransformer.course.publishing.running import execute, fill_with_solutions


@pytest.mark.slow
def test_the_second_half_of_lesson_3_runs_in_a_new_kernel_on_the_kept_work(tmp_path):
    cells = lesson_cells(find_lesson(3), solutions=True)

    def place_of(text):
        return next(i for i, cell in enumerate(cells) if text in cell.text)

    top, stop = place_of("import numpy"), place_of("### A good place to stop")
    fill_with_solutions(tmp_path / "my_work")
    again = [*cells[: top + 1], cells[place_of("def spiral")]]
    notebook, _ = execute(again + cells[stop:], tmp_path)
    printed = "".join(out.get("text", "") for c in notebook.cells for out in c.get("outputs", []))
    assert all(f"Using your {name}" in printed for name in ["MyLinear", "MyReLU", "MySoftmax"])
