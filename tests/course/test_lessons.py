"""What must hold for every lesson. Run one lesson's tests with -k, as in `-k 05_`."""

import ast
import re
import runpy
from pathlib import Path

import pytest

from minitransformer import course
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import (
    SOLUTION,
    blanked,
    exercise_code,
    run_as_module,
)
from minitransformer.course.publishing.notebooks import (
    SEED_LINE,
    lesson_cells,
    notebook_text,
    write_pack,
)
from minitransformer.course.publishing.running import (
    execute,
    fetch_models,
    fill_with_solutions,
    standard_error,
)
from minitransformer.course.student.stages import fault_in
from tests.course.helpers import LESSONS

ROOT = Path(__file__).parents[2]
TAGS = {
    "code": {"setup", "exercise", "check", "long", "claim", "slide"},
    "markdown": {"predict", "answer", "slide"},
}

pytestmark = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)


def work_from(code, exercise):
    return getattr(run_as_module(code), exercise.defines)


def tagged(lesson, tag):
    return [cell for cell in lesson.cells if tag in cell.tags]


def test_form(lesson):
    opening, closing = lesson.cells[0].text, lesson.cells[-1].text
    assert opening.startswith(f"# Lesson {lesson.number}: ")
    row = f"`{lesson.path.name}` | {lesson.title.partition(': ')[2]} |"
    assert lesson.is_added or row in (ROOT / "docs/writing-lessons.md").read_text("utf-8")
    assert all(words in opening for words in ("**You need:**", "**You will learn:**", "**Time:**"))
    assert "**In the paper:**" in closing and "**In the library:** " in closing
    assert "`minitransformer/" in closing
    text = "\n".join(cell.text for cell in lesson.cells)
    for path in re.findall(r"`((?:minitransformer|docs)/[\w/.-]+)`", text):
        assert (ROOT / path).exists(), path
    assert "plots.model_diagram(" in text
    assert lesson.cells[1].tags == ("setup",)
    assert "course.keep_work_in(" in lesson.cells[1].text
    assert len(SEED_LINE.findall(text)) == 1
    for cell in lesson.cells:
        assert set(cell.tags) <= TAGS[cell.kind], cell.text
        assert ("exercise" in cell.tags) == ("SOLUTION" in cell.text), cell.text
        assert ("predict" in cell.tags) == ("**Predict, then run.**" in cell.text), cell.text
    assert len(tagged(lesson, "answer")) >= len(tagged(lesson, "predict")) >= 1
    assert tagged(lesson, "claim") and all("assert" in c.text for c in tagged(lesson, "claim"))
    assert tagged(lesson, "slide")


def test_each_exercise_has_a_heading_a_check_and_hints(lesson):
    assert len(lesson.exercises) >= (3 if lesson.number else 0)
    assert len(tagged(lesson, "exercise")) == len(tagged(lesson, "check")) == len(lesson.exercises)
    for number, exercise in enumerate(lesson.exercises, start=1):
        assert exercise.name.isidentifier()
        assert find_exercise(exercise.name) == (lesson, exercise), "the name is taken"
        place = lesson.place_of(exercise)
        before = "\n".join(cell.text for cell in lesson.cells[:place])
        headings = re.findall(r"### Exercise (\d+) \((\w+)\): ", before)
        assert headings[-1] == (str(number), "core" if exercise.core else "optional")
        statements = ast.parse(lesson.cells[place].text).body
        assert all(isinstance(s, ast.FunctionDef | ast.ClassDef) for s in statements)
        call = lesson.cells[place + 1]
        assert call.tags == ("check",)
        assert call.text == f'course.check("{exercise.name}", {exercise.defines})'
        assert len(exercise.hints) >= 2 and exercise.explanation
        titles = [stage.title for stage in exercise.stages]
        assert titles and len(set(titles)) == len(titles)


def test_solutions_pass(lesson, capsys):
    for exercise in lesson.exercises:
        work = work_from(exercise_code(lesson, exercise), exercise)
        assert course.check(exercise.name, work) is None
    printed = capsys.readouterr()
    assert printed.err == "" and "Note" not in printed.out


@pytest.mark.slow
def test_solutions_pass_on_other_seeds_and_can_be_kept(lesson, tmp_path, capsys):
    course.keep_work_in(tmp_path)
    for exercise in lesson.exercises:
        work = work_from(exercise_code(lesson, exercise), exercise)
        for seed in range(1, 6):
            for index in range(len(exercise.stages)):
                assert fault_in(exercise, work, index, seed) is None, (exercise.name, index, seed)
        course.check(exercise.name, work)
        assert "Kept in" in capsys.readouterr().out


def test_blanks_fail_every_stage(lesson):
    for exercise in lesson.exercises:
        work = work_from(blanked(exercise_code(lesson, exercise)), exercise)
        for stage in exercise.stages:
            with pytest.raises(AssertionError, match="not written yet"):
                course.check(exercise.name, work, stage=stage.title)


def failures(lesson, searched):
    """For each wrong answer: its changed lines, the words that it should get, and its failure."""
    path = Path(__file__).parent / "mistakes" / lesson.exercises_path.name
    mistakes = runpy.run_path(str(path))["MISTAKES"] if lesson.exercises else {}
    assert list(mistakes) == [exercise.name for exercise in lesson.exercises]
    for exercise in lesson.exercises:
        code = exercise_code(lesson, exercise)
        assert mistakes[exercise.name]
        for right, wrong, diagnosis in mistakes[exercise.name]:
            assert code.count(right) == 1, f"{right!r} must occur once in {exercise.name}"
            if searched and diagnosis:
                continue
            work = work_from(code.replace(right, wrong), exercise)
            with pytest.raises(AssertionError) as failure:
                course.check(exercise.name, work, search=searched)
            first = code[: code.index(right)].count("\n") + 1
            lines = set(range(first, first + wrong.count("\n") + 1))
            yield lines, diagnosis, " ".join(str(failure.value).split())


def test_mistakes_are_caught_and_named(lesson, capsys):
    for _, diagnosis, text in failures(lesson, searched=False):
        assert diagnosis is None or diagnosis in text
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_the_search_finds_the_line_of_each_slip(lesson):
    for lines, _, text in failures(lesson, searched=True):
        repaired = re.search(r"Line (\d+), (?!.*Line \d).* change there", text)
        others = re.findall(
            r"\d+", text.partition("So does a change in")[2].partition("instead")[0]
        )
        near = {line - 1 for line in lines} if "missing next to it" in text else set()
        assert repaired and (lines | near) & {int(repaired[1]), *map(int, others)}, text


def test_the_librarys_own_class_is_refused(lesson):
    for exercise in lesson.exercises:
        if exercise.replaces is not None:
            with pytest.raises(AssertionError, match="hands the work to the library"):
                course.check(exercise.name, type("Mine", (exercise.replaces,), {}))


def test_the_students_notebook_is_up_to_date_and_unsolved(lesson):
    cells = lesson_cells(lesson, solutions=False)
    built = ROOT / "lessons" / f"{lesson.name}.ipynb"
    assert lesson.is_added or built.read_text("utf-8") == notebook_text(cells), (
        f"Run: python -m minitransformer.course build {lesson.number}"
    )
    assert not any("SOLUTION" in cell.text or "claim" in cell.tags for cell in cells)
    blanks = [cell.text for cell in cells if "exercise" in cell.tags]
    for solved, blank in zip(tagged(lesson, "exercise"), blanks, strict=True):
        assert not any(block[2] in blank for block in SOLUTION.finditer(solved.text))


@pytest.mark.slow
def test_the_solved_notebook_runs_and_its_claims_hold(lesson, tmp_path):
    cells = lesson_cells(lesson, solutions=True, claims=True)
    reason = fetch_models(cells)
    fill_with_solutions(tmp_path / "my_work")
    write_pack(lesson, tmp_path)
    notebook, _ = execute(cells, tmp_path, skip_long=bool(reason))
    assert [text for _, text in standard_error(notebook)] == []
    for cell in notebook.cells:
        if "check" in cell.metadata.get("tags", []):
            assert [output.output_type for output in cell.outputs] == ["stream"]
            assert "Kept in" in cell.outputs[0].text
    if reason:
        pytest.skip(f"All but the long cells ran. {reason}")


@pytest.mark.slow
def test_the_untouched_notebook_runs_without_its_long_cells(lesson, tmp_path):
    cells = [cell for cell in lesson_cells(lesson, solutions=False) if "long" not in cell.tags]
    write_pack(lesson, tmp_path)
    notebook, _ = execute(cells, tmp_path)  # an error anywhere but in a check stops it
    assert not standard_error(notebook)
    for cell in notebook.cells:
        if "check" in cell.metadata.get("tags", []):
            (error,) = cell.outputs
            assert "not written yet" in error.evalue and len(error.traceback) <= 6
    assert not list((tmp_path / "my_work").iterdir())
