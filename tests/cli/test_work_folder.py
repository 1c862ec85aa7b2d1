"""--work FOLDER: training on a student's parts, and opening that run again."""

import json
import shutil

import pytest

import minitransformer as mt
from minitransformer import nn
from minitransformer.cli.main import main
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import exercise_code, run_as_module
from minitransformer.course.student.keeping import file_of
from minitransformer.runs import RunFolder
from tests.helpers import SMALL

PARTS = {"op ReLU": "MyReLU", "module FeedForward": "MyFeedForward"}


def write(folder, name, old="", new=""):
    code = exercise_code(*find_exercise(name))
    assert old in code
    file_of(*find_exercise(name), folder).write_text(code.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def paused(pairs_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    (folder / "work").mkdir()
    write(folder / "work", "relu", "class MyReLU", "print('noise')\nclass MyReLU")
    write(folder / "work", "feed_forward", "return self", "return print('noise') or self")
    settings = [f"--set={key}={value}" for key, value in SMALL["set"].items()]
    words = [pairs_file, "--out", folder / "run", "--work", folder / "work", *settings]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("minitransformer.training.api.write_report", lambda *_: None)
        assert main(["train", *map(str, words), "--steps=4", "--stop-after=2", "--threads=1"]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(paused, tmp_path, monkeypatch, no_report):
    shutil.copytree(paused, tmp_path, dirs_exist_ok=True)
    (tmp_path / "in.txt").write_text("a b\n")
    monkeypatch.chdir(tmp_path)


def translate(cli, *words):
    return cli("translate", "run", "-i", "in.txt", "--beam=1", *words)


def test_a_new_run_trains_on_all_that_has_passed():
    assert RunFolder("run").read_record().custom_parts == PARTS


def test_standard_output_holds_only_the_results(cli):
    status, line, err = translate(cli, "--work", "work")
    assert status == 0 and line.count("\n") == 1 and "noise" in err and "MyFeedForward" in err
    status, out, _ = cli("evaluate", "run", "--json", "--beam=1", "--work", "work")
    assert status == 0 and "bleu" in json.loads(out)
    words = ["run", "a b", "--beam=1", "--out", "maps.html", "--work", "work"]
    assert cli("attention", *words)[:2] == (0, line)


def test_parts_that_passed_later_are_left_out(cli, tmp_path):
    write(tmp_path / "work", "residual", "class MyResidual", "print('later')\nclass MyResidual")
    status, _, err = translate(cli, "--work", "work")
    assert status == 0 and "later" not in err
    status, out, err = cli("train", "--resume", "run", "--work", "work", "--threads=1")
    assert (status, out) == (0, "run\n") and "later" not in err


def test_without_the_option_the_refusal_says_how(cli):
    status, _, err = translate(cli)
    assert status == 2
    assert all(way in err for way in ("--work FOLDER", "mt.override", "course.your_parts()"))


@pytest.mark.parametrize(
    "code, reason",
    [
        (None, "is not there"),
        ("def (", "SyntaxError"),
        ("MyFeedForward.__name__ = 'Other'", "holds another class, Other"),
    ],
)
def test_a_module_that_the_folder_lacks_is_named_with_the_reason(cli, tmp_path, code, reason):
    path = tmp_path / "work" / "lesson07_feed_forward.py"
    path.write_text(path.read_text("utf-8") + code, "utf-8") if code else path.unlink()
    status, out, err = translate(cli, "--work", "work")
    assert (status, out) == (2, "") and reason in err
    assert f"MyFeedForward for the module FeedForward: {path.name}" in err


def test_a_missing_op_stops_only_resuming(cli, tmp_path):
    (tmp_path / "work" / "lesson03_relu.py").unlink()
    status, _, err = translate(cli, "--work", "work")
    assert status == 0 and "lesson03_relu.py is not there" in err and "library's own" in err
    status, _, err = cli("train", "--resume", "run", "--work", "work")
    assert status == 2 and "MyReLU for the op ReLU" in err


def test_a_part_from_outside_the_course_needs_python(cli, pairs_file):
    own = run_as_module("from minitransformer import nn\nclass Own(nn.LayerNorm): pass").Own
    with mt.override(nn.LayerNorm, own):
        mt.train(pairs_file, out="run", overwrite=True, steps=1, **SMALL)
    status, _, err = translate(cli, "--work", "work")
    assert status == 2 and "Own for the module LayerNorm: no exercise makes it" in err


def test_a_missing_folder_is_refused_and_not_made(cli, tmp_path):
    status, _, err = translate(cli, "--work", "absent")
    assert status == 2 and "no work folder absent" in err and not (tmp_path / "absent").exists()
