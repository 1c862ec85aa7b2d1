"""`minitransformer export`: what goes into the project, and whose it is said to be."""

import ast
import gzip
import json
import re
import sys
from pathlib import Path

import pytest

import minitransformer as mt
from benchmarks.answers import answers_in
from minitransformer import course
from minitransformer.cli.main import main
from minitransformer.course.authoring.catalogue import find_exercise, lessons
from minitransformer.course.exporting import project as exporting
from minitransformer.course.exporting.answers import imports_in
from minitransformer.course.exporting.editing import Unfit, renamed
from minitransformer.course.exporting.joining import joined
from minitransformer.course.exporting.template import FILES
from minitransformer.course.student.keeping import file_of
from tests.course.projects import (
    FILE_OF,
    answers_with,
    definition,
    keep_from_cells,
    solution_of,
    text_of,
    use,
    write_work,
)

ROOT = Path(__file__).parents[2]
ALL = f"Yours: {len(FILE_OF)} of {len(FILE_OF)} exercises"


def export(work, out, capsys):
    capsys.readouterr()
    assert main(["export", str(work), "--out", str(out)]) == 0
    return capsys.readouterr().out


def test_every_core_exercise_is_in_the_project_or_is_listed_as_a_step_towards_one():
    core_track = [lesson for lesson in lessons() if not lesson.is_elective]
    core = {e.name for lesson in core_track for e in lesson.exercises if e.core}
    page = (ROOT / "docs/project.md").read_text("utf-8")
    (listed,) = re.findall(r"^The other core exercises.*?\n\n", page, re.M | re.S)
    assert core - FILE_OF.keys() == set(re.findall(r"`(\w+)`", listed))


@pytest.mark.slow
def test_an_empty_folder_gives_our_project_in_a_thousand_lines_of_numpy(tmp_path, capsys):
    out = tmp_path / "my project"
    assert "Yours: 0 of" in export(write_work(tmp_path / "work", {}), out, capsys)
    assert sum(path.read_text("utf-8").count("\n") for path in out.iterdir()) <= 1000
    for path in out.glob("*.py"):
        code = path.read_text("utf-8")
        tree, lines = ast.parse(code), code.split("\n")
        packages = {x.module for node in ast.walk(tree) for _, x in imports_in(node)}
        assert packages <= {"numpy", *FILES, *sys.stdlib_module_names}
        for node in (x for x in tree.body if isinstance(x, ast.FunctionDef | ast.ClassDef)):
            assert "# ours" in lines[node.lineno - 2] + lines[node.lineno - 1]
        assert "yours" not in code and "if used" not in code
    use(out)


def with_markers(name):
    """The solution, in which each function of the exercise leaves a file when it is called."""
    tree, markers = ast.parse(solution_of(name)), []
    for node in ast.walk(tree.body[-1]):
        if isinstance(node, ast.FunctionDef):
            markers.append(f"{name}.{node.name}.ran")
            node.body.insert(0, ast.parse(f"mark({markers[-1]!r})").body[0])
    helper = "import functools\n@functools.cache\ndef mark(name):\n    open(name, 'w').close()\n"
    return helper + ast.unparse(tree), markers


@pytest.mark.slow
def test_each_kept_function_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)  # where the markers go while the work is checked
    marked = {name: with_markers(name) for name in FILE_OF}
    work = write_work(tmp_path / "work", {name: code for name, (code, _) in marked.items()})
    assert ALL in export(work, out := tmp_path / "out", capsys)
    assert not list(out.glob("*.ran"))
    use(out)
    planted = {marker for _, markers in marked.values() for marker in markers}
    # Search needs no gradient of its softmax, and the loss has a softmax of its own.
    assert planted - {path.name for path in out.glob("*.ran")} == {"softmax.backward.ran"}


@pytest.mark.slow
def test_the_work_that_the_first_release_kept(tmp_path, capsys):
    course.keep_work_in(work := tmp_path / "work")
    for path in sorted(ROOT.glob("tests/release/notebooks/*.ipynb.gz")):
        cells = []
        for cell in json.loads(gzip.decompress(path.read_bytes()))["cells"]:
            code = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
            if (name := re.match(r'course.check\("(\w+)"', code)) and name[1] in FILE_OF:
                keep_from_cells(name[1], cells)
            wanted = re.compile(r"(import|from|def|class|PAD\b)")
            parts = [ast.get_source_segment(code, node) for node in ast.parse(code).body]
            cells += filter(wanted.match, parts)
    for path in ROOT.glob("tests/runs/format1/my-work/*.py.txt"):  # as that release wrote them
        (work / path.stem).write_bytes(path.read_bytes())
    said = export(work, out := tmp_path / "out", capsys)
    assert "not passed yet: module, initial_values, transformer, training_loop.\n" in said
    assert f"Yours: {len(FILE_OF) - 4} of" in said
    assert "# ours, from lesson 3\ndef wanted_probabilities" in text_of(out)
    assert "# ours, from lesson 5\ndef softmax" in text_of(out)
    use(out)


@pytest.mark.slow
@pytest.mark.parametrize("turn", [1, -1])
def test_answers_in_unusual_styles_stand_as_they_were_written(tmp_path, capsys, turn):
    answers = list(answers_in(ROOT / "benchmarks/answers/right.txt"))[::turn]
    codes = {name: solution_of(name) for name in FILE_OF}
    course.keep_work_in(work := write_work(tmp_path / "work", codes))
    for name, code in {x.name: x.code for x in answers if x.name in FILE_OF}.items():
        setup = find_exercise(name)[0].cells[1].text.partition("SEED")[0]
        keep_from_cells(name, [setup, codes[name], code])
    assert ALL in export(work, out := tmp_path / "out", capsys)
    kept = {name: file_of(*find_exercise(name), work).read_text("utf-8") for name in FILE_OF}
    assert sum(kept[name] != codes[name] for name in FILE_OF) > 25
    for name, code in kept.items():
        lesson, exercise = find_exercise(name)
        written = definition(code, exercise.defines)
        assert f"# yours, from lesson {lesson.number}\n{written}" in text_of(out)
    use(out)


@pytest.mark.slow
def test_helpers_whose_names_collide_with_each_other_and_with_ours(tmp_path, capsys):
    codes = {}
    for number, name in enumerate(FILE_OF):
        # Each answer fails unless it gets its own `helper`, its own `SEEN`, and its own `max_`.
        tree = ast.parse(solution_of(name))
        for node in (x for x in ast.walk(tree.body[-1]) if isinstance(x, ast.FunctionDef)):
            node.body.insert(0, ast.parse(f"assert helper() == {number}").body[0])
        codes[name] = (
            f"from math import {['floor', 'ceil'][number % 2]} as apply\nSEEN = set()\n"
            f"def train(): return apply({number + 0.5 - number % 2})\n"
            f"def hash(): SEEN.add(train()); return SEEN\n"
            f"def helper(): return sum(hash())\n{ast.unparse(tree)}"
        )
    assert ALL in export(write_work(tmp_path / "work", codes), out := tmp_path / "out", capsys)
    assert "where it was helper\ndef helper_2()" in text_of(out)
    use(out)


@pytest.mark.slow
def test_ours_stands_in_for_what_cannot_leave_the_library_and_the_reason_is_given(tmp_path, capsys):
    codes = {
        "relu": "import tqdm\n" + solution_of("relu").replace("x > 0", "x > 0 * len(tqdm.__all__)"),
        "feed_forward": solution_of("feed_forward").replace(
            "F.relu(", "F.relu(0 * F.silu(x).sum() + "
        ),
        "residual": solution_of("residual").replace(
            "LayerNorm(width)", "LayerNorm(width).double()"
        ),
        "warmup_rate": solution_of("warmup_rate").replace("min(", "max("),
        "unbroadcast": solution_of("unbroadcast"),
    }
    said = export(write_work(tmp_path / "work", codes), out := tmp_path / "out", capsys)
    assert "your relu: it imports tqdm" in said
    assert "your feed_forward: it uses the library's F.silu" in said
    assert "your residual: away from the library, it gives AttributeError" in said
    assert "your warmup_rate: lesson09_warmup_rate.py cannot be used" in said
    assert "Yours: 1 of" in said and text_of(out).count("# yours") == 1
    use(out)


def test_no_file_is_overwritten(tmp_path, capsys):
    (tmp_path / "train.py").write_text("mine")
    assert main(["export", str(tmp_path), "--out", str(tmp_path)]) == 2
    assert "has train.py already" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("train.py", "mine")]


def test_a_file_that_appears_meanwhile_is_kept_and_nothing_else_is_left(tmp_path):
    (tmp_path / "b.py").write_text("mine")
    with pytest.raises(mt.InputError, match="Cannot write"):
        exporting._write_new({"a.py": "new", "b.py": "new"}, tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("b.py", "mine")]


def test_there_must_be_a_work_folder(tmp_path, capsys):
    assert main(["export", str(tmp_path / "typo"), "--out", str(tmp_path / "out")]) == 2
    with pytest.raises(mt.InputError, match="keep_work_in"):
        course.export(tmp_path / "out")
    assert "no work folder" in capsys.readouterr().err and not list(tmp_path.iterdir())
    (tmp_path / "my_work").mkdir()
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert "Did you mean" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("imports", "call", "wanted"),
    [
        ("from minitransformer.nn import functional as fn", "fn.relu", "import ops as fn"),
        ("from minitransformer.nn.functional import relu as act", "act", "import relu as act"),
        ("import minitransformer as mt", "mt.nn.functional.relu", "(ops.relu(self"),
        ("import minitransformer.nn", "minitransformer.nn.ReLU()", "(ReLU()(self"),
        ("from minitransformer.nn import ReLU as Act", "Act()", "(ReLU()(self"),
    ],
)
def test_each_spelling_of_a_library_name_leads_to_the_projects(imports, call, wanted):
    code = f"{imports}\n{solution_of('feed_forward').replace('F.relu', call)}"
    text = joined(answers_with(feed_forward=code))["nn.py"]
    assert wanted in text and "minitransformer" not in text
    assert ("class ReLU" in text) == ("ReLU" in wanted)


def test_a_kept_files_own_trial_does_not_run_in_our_programs():
    code = solution_of("greedy_decode") + "if __name__ == '__main__':\n    print('my trial')\n"
    assert "my trial" not in joined(answers_with(greedy_decode=code))["translate.py"]


def test_renaming_changes_the_global_and_nothing_else_of_that_name():
    code = """
@cache
def NEW(é="old"): return NEW.old(old=1)  # old
def takes(old, other=NEW): return [old, lambda: old]
def sets():
    old = 1
    return old
def counts():
    global NEW
    NEW = [old for old in NEW]
class Holder:
    old = NEW
    twice = 2 * old
    def old(self): return "é", NEW, self.old
"""
    assert renamed(code.replace("NEW", "old"), "old", "NEW") == code
    with pytest.raises(Unfit, match="`old` is taken"):
        renamed("if True:\n    def old(): pass", "old", "new")
