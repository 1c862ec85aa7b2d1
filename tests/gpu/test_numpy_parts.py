"""A student's NumPy, and the course, on a machine with a GPU."""

import socket

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import course, cuda, nn, ops
from minitransformer.backend import choose_device, device_of
from minitransformer.course.authoring.catalogue import Cell, find_lesson
from minitransformer.course.publishing.running import execute, fill_with_solutions
from minitransformer.course.student import keeping
from tests.helpers import SMALL, same_weights


@pytest.fixture
def parts(monkeypatch, tmp_path):
    """Lesson 4's solutions: the embedding and the positions."""
    fill_with_solutions(tmp_path / "work")
    for path in (tmp_path / "work").iterdir():
        if not path.name.startswith("lesson04"):
            path.unlink()
    monkeypatch.setattr(keeping, "_folder", tmp_path / "work")
    monkeypatch.setattr(keeping, "_passed", {})
    return course.your_parts()


def test_auto_runs_a_students_parts_on_the_cpu_and_says_so(cupy, parts, pairs_file, tmp_path):
    with parts:
        mt.train(pairs_file, out=tmp_path / "cpu", steps=2, **SMALL)
        with pytest.warns(UserWarning, match="CPU .* your parts are written in NumPy"):
            mt.train(pairs_file, out=tmp_path / "auto", steps=2, **SMALL | {"device": "auto"})
            assert device_of(mt.load(tmp_path / "auto").model.embedding.weight.data) == "cpu"
        assert same_weights(tmp_path / "cpu", tmp_path / "auto")
    assert choose_device("auto").name == "cuda"


def test_a_student_with_no_parts_keeps_the_gpu(cupy, parts):
    parts.yours.clear()
    with parts:
        assert choose_device("auto").name == "cuda"


def test_a_model_that_is_already_on_the_gpu_names_the_part(cupy, parts, trained):
    translator = mt.load(trained.path, "cuda")
    with pytest.raises(mt.InputError, match='MyPositionalEncoding .*device="cpu"'), parts:
        translator.translate(["one two"])


@pytest.mark.parametrize("device, error", [("cuda", mt.InputError), ("cpu", TypeError)])
def test_any_override_that_fails_on_a_gpu_is_named(cupy, device, error):
    class Mine(ops.ReLU):
        def backward(self, dy):
            return np.asarray(dy) + None

    class Outer(nn.FeedForward):
        def forward(self, x):
            super().forward(x).sum().backward()

    with (
        pytest.raises(error, match="Mine failed" if device == "cuda" else "unsupported operand"),
        cuda.plain(),
        mt.override(ops.ReLU, Mine),
        mt.override(nn.FeedForward, Outer),
    ):
        layer = nn.FeedForward(2, 3).to(device)
        layer(layer.parameters()[0][:, :2])


@pytest.mark.slow
def test_lesson_12_trains_on_a_gpu_with_no_network(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.delenv("MINITRANSFORMER_DATA", raising=False)
    wanted = ("course.keep_work_in(", "has_gpu = ", "REAL_TEXT = ")
    code = [cell for cell in find_lesson(12).cells if cell.kind == "code"]
    cells = [cell for cell in code if any(text in cell.text for text in wanted)]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        machine = f"""
import pathlib, sys
sys.path.insert(0, {str(pytestconfig.rootpath)!r})
from minitransformer.cuda import choice
from minitransformer.data.datasets import multi30k
from tests.gpu.stand_in.module import new_module

sys.modules["cupy"] = new_module()
choice.fault_of = lambda *_: "the stand-in's kernels are slow"
multi30k.cache_folder = lambda: pathlib.Path("empty")
multi30k.BASE_URL = "http://127.0.0.1:{closed.getsockname()[1]}"
"""
        notebook, _ = execute([Cell("code", machine), *cells], tmp_path)
    text = "".join(output.get("text", "") for output in notebook.cells[-1].outputs)
    assert "Could not download" in text and "Device: cuda" in text and "Trained for" in text
