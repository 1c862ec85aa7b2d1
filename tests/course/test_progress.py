"""What has passed and what comes next, in a notebook and on the command line."""

import io
import sys
from pathlib import Path

import pytest

from minitransformer import course
from minitransformer.cli.main import main
from minitransformer.course.authoring.catalogue import lessons
from minitransformer.course.student import keeping

BLEND = "def blend(weights, words):\n    return weights @ words\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keep_blend(code, folder="my_work"):
    Path(folder).mkdir(parents=True)
    Path(folder, "lesson00_blend.py").write_bytes(code.encode("utf-8", "surrogateescape"))


def tour_row(out):
    return " ".join(next(row for row in out.splitlines() if row.startswith("00_tour")).split())


def test_the_command_finds_the_usual_folders_and_writes_nothing(capsys):
    assert main(["progress"]) == 2 and "no work folder my_work" in capsys.readouterr().err
    assert not list(Path().iterdir())
    keep_blend(BLEND, "my_lessons/my_work")
    before = set(Path().rglob("*"))
    assert main(["progress"]) == 0 and tour_row(capsys.readouterr().out) == "00_tour - 1 of 1"
    assert set(Path().rglob("*")) == before
    Path("my_work").mkdir()
    assert main(["progress"]) == 0 and tour_row(capsys.readouterr().out) == "00_tour - 0 of 1"
    assert main(["progress", "absent"]) == 2


@pytest.mark.parametrize(
    "code", ["", "def (", "\udcff", "raise SystemExit", BLEND.replace("@ words", "")]
)
def test_a_file_that_does_not_pass_is_named_and_not_counted(code, capsys):
    keep_blend(code)
    assert main(["progress", "my_work"]) == 0
    out = capsys.readouterr().out
    assert tour_row(out) == "00_tour - 0 of 1" and "lesson00_blend.py cannot be used" in out


def test_a_students_prints_are_not_shown(capsys):
    noisy = BLEND.replace("return", "return print('noise') or")
    keep_blend(f"import sys\nprint('noise', file=sys.stderr)\n{noisy}")
    course.keep_work_in("my_work")
    course.progress()
    out, err = capsys.readouterr()
    assert tour_row(out) == "00_tour - 1 of 1" and "noise" not in out + err


def test_core_exercises_come_first_and_then_the_optional_ones(capsys):
    def after_passing(exercises):
        keeping._passed.update({exercise.name: object for exercise in exercises})
        course.progress()
        return capsys.readouterr().out

    every = [exercise for lesson in lessons() for exercise in lesson.exercises]
    core = [exercise for exercise in every if exercise.core]
    out = after_passing(core[:1])
    assert f'core exercise "{core[1].name}", in 01_gradients.ipynb' in out
    assert "shares (optional)" in out and "keep_work_in" in out
    early = [e for lesson in lessons()[:12] for e in lesson.exercises if e.core]
    assert '"module", in 15_all_yours.ipynb' in after_passing(early)
    assert "The core track is done" in after_passing(lessons()[15].exercises)
    assert 'optional exercise "blend", in 00_tour.ipynb' in after_passing(core)
    assert "Every exercise has passed" in after_passing(every)


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
def test_the_output_survives_a_narrow_stream(encoding, monkeypatch):
    keep_blend("raise ValueError('✗ 🙂')")
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    course.keep_work_in("my_work")
    course.progress()
    assert b"ValueError: FAILED" in stream.buffer.getvalue()
