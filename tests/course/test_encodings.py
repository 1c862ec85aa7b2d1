"""Printing to a file or a pipe on Windows, where Python uses the system's code page."""

import io
import sys

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import course
from minitransformer.checking.table import print_table
from minitransformer.course.authoring.catalogue import find_exercise, lessons
from minitransformer.course.authoring.solutions import exercise_code, run_as_module
from minitransformer.experiments.tables import Curve

pytestmark = pytest.mark.parametrize("encoding", ["gbk", "cp1252", "ascii", "utf-8"])

WRONG = """
import minitransformer as mt

class Twice(mt.Op):
    def forward(self, x):
        return 2 * x

    def backward(self, dy):
        return 2 * dy * dy.shape[-1] ** 0.5
"""


@pytest.fixture
def printed(monkeypatch, encoding):
    def by(action):
        stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            action()
        return stream.buffer.getvalue().decode(encoding)

    return by


def test_a_check_prints_its_stages_its_folder_and_its_failure(printed, encoding, tmp_path):
    lesson, exercise = find_exercise("jacobian")
    work = getattr(run_as_module(exercise_code(lesson, exercise)), exercise.defines)

    def study():
        course.keep_work_in(tmp_path / "作业 ß")
        course.check("jacobian", work)
        work.__name__ = "Ω"
        course.check("jacobian", work)
        course.yours_or_ours("jacobian")
        (tmp_path / "作业 ß/lesson04_embedding.py").write_text("raise ValueError('错 ß')", "utf-8")
        course.your_parts()
        with pytest.raises(AssertionError) as failure:
            course.check("jacobian", lambda x: None)
        print(failure.value)

    text = printed(study)
    tick, cross, zero = ("✓", "✗", "₀") if encoding == "utf-8" else ("ok", "FAILED", "0")
    assert f"\n{tick} the slopes of y{zero}\n" in text.replace("\r", "") and f"\n{cross} " in text
    assert "Kept in" in text and "cannot be used" in text
    assert ("作业" in text) == (encoding in ("gbk", "utf-8"))


def test_every_hint_is_legible(printed):
    exercises = [exercise for lesson in lessons() for exercise in lesson.exercises]
    text = printed(lambda: [course.hint(x.name) for x in exercises for _ in [*x.hints, "solution"]])
    assert text.count("**The solution.**") == len(exercises)
    assert "\\u" not in text and "\\xb" not in text and "\\xd" not in text


def test_gradient_reports_and_tables_print(printed, encoding, tmp_path):
    def report():
        with pytest.raises(mt.GradientError) as failure:
            mt.gradcheck(run_as_module(WRONG).Twice, np.ones((2, 3)))
        print(failure.value, failure.value.report)

    root = "√K" if encoding in ("gbk", "utf-8") else "sqrt K"
    assert root in printed(report)
    (file := tmp_path / "作业 ß.py").write_text(WRONG, "utf-8")
    assert "1 failed" in printed(lambda: print_table([str(file)], mt.CheckOptions()))
    curve = Curve([{"keep": 1, "loss": 1.0}, {"keep": 1, "loss": 2.0}], ("keep",), {})
    assert (" +/- " if encoding == "ascii" else " ± ") in printed(lambda: print(curve))
