"""Handing out the notebooks, and drawing their formulas."""

import argparse
import json
import re
from pathlib import Path

import nbformat
import pytest

from minitransformer import course
from minitransformer.cli import lessons as command
from minitransformer.course.authoring.catalogue import find_lesson, lessons
from minitransformer.course.publishing.markup import markdown_html
from minitransformer.course.publishing.notebooks import lesson_cells, with_seed
from minitransformer.errors import InputError
from tests.course.helpers import LESSONS


def hand_out(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(map(str, words)))


def test_every_notebook_has_a_source():
    built = (Path(__file__).parents[2] / "lessons").glob("*.ipynb")
    assert sorted(path.stem for path in built) == [lesson.name for lesson in lessons()]


def test_a_students_work_is_never_overwritten(tmp_path, capsys):
    folder = tmp_path / "new" / "my course"
    assert hand_out(folder) == 0
    assert len(list(folder.iterdir())) == len(lessons())
    (folder / "05_attention.ipynb").write_text("my work")
    (folder / "00_tour.ipynb").unlink()
    capsys.readouterr()
    assert hand_out(folder) == 0
    assert capsys.readouterr().out.count("wrote ") == 1
    assert hand_out(folder, "--solutions") == 0
    assert (folder / "05_attention.ipynb").read_text() == "my work"
    solved = (folder / "05_attention_solution.ipynb").read_text("utf-8")
    assert "dv = w.mT @ dy" in solved and "NotImplementedError" not in solved
    assert "my_work" not in solved and "solution_work" in solved
    nbformat.validate(json.loads(solved))
    nbformat.validate(json.loads((folder / "00_tour.ipynb").read_text("utf-8")))


def test_only_chooses_lessons(tmp_path):
    assert hand_out(tmp_path, "--only", "1, 5-7,5") == 0
    assert sorted(path.name[:2] for path in tmp_path.iterdir()) == ["01", "05", "06", "07"]


@pytest.mark.parametrize("only", ["", "5-", "8-5", "five", "1,,2", "20", "5-99999999999"])
def test_a_wrong_choice_writes_nothing(tmp_path, only):
    with pytest.raises(InputError, match="--only takes|lesson"):
        hand_out(tmp_path, "--only", only)
    assert not list(tmp_path.iterdir())


def test_the_last_hint_can_be_withheld(tmp_path, capsys):
    def hints_in(folder, *options):
        hand_out(tmp_path / folder, "--only", "5", *options)
        cells = json.loads((tmp_path / folder / "05_attention.ipynb").read_bytes())["cells"]
        for code in ("".join(cell["source"]) for cell in cells):
            exec(code if "withhold" in code else "")
        for number in (2, 3, 99):
            course.hint("attend", number)
        return capsys.readouterr().out

    assert "return w @ v, w" in hints_in("usual")
    withheld = hints_in("strict", "--withhold-solutions")
    assert "Hint 2 of 2" in withheld and "withheld" in withheld
    assert "w @ v" not in withheld and "For the solution" not in withheld


def test_a_file_in_the_folders_place_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        hand_out(tmp_path / "file")


def test_another_seed_changes_one_line():
    cells = lesson_cells(find_lesson(5), solutions=True)
    changed = [new for old, new in zip(cells, with_seed(cells, 7), strict=True) if old != new]
    assert len(changed) == 1 and "\nSEED = 7\n" in changed[0].text


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_every_formula_can_be_drawn(lesson):
    pytest.importorskip("ziamath")
    for cell in lesson.cells:
        if cell.kind == "markdown":
            html = markdown_html(cell.text)
            assert "$" not in html, cell.text
            assert all(float(ems) < 20 for ems in re.findall(r"height:([\d.]+)em", html)), cell.text


@pytest.mark.parametrize("tex", ["(-2, 1)", r"L = -\sum_j q_j", r"\left( a - \sum_l w_l \right)"])
def test_a_formula_keeps_its_minus_sign_and_its_size(tex):
    pytest.importorskip("ziamath")
    html, unsigned = (markdown_html(f"$$ {text} $$") for text in (tex, tex.replace("-", "")))
    assert html.count("<path") == unsigned.count("<path") + 1
    assert float(re.search(r"height:([\d.]+)em", html)[1]) < 4
