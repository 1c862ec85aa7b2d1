"""The hand-out, and the cell that installs it on Colab. A stand-in plays Colab."""

import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import venv
from types import SimpleNamespace
from unittest.mock import Mock
from zipfile import ZipFile

import nbformat
import pytest

from minitransformer.course.authoring.catalogue import lessons
from minitransformer.course.publishing.handout import write_handout
from minitransformer.course.publishing.notebooks import lesson_cells
from minitransformer.course.publishing.wheel import INFO, WHEEL, WHEEL_NAME
from minitransformer.errors import InputError


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout") / "my class"
    assert dict(write_handout(folder)) == dict.fromkeys(folder.iterdir(), True)
    return folder


def test_the_read_me_installs_the_wheel_beside_it(handout):
    (line,) = re.findall(r"python -m pip install .*", (handout / "README.txt").read_text("ascii"))
    assert shlex.split(line)[4:] == [f"{WHEEL_NAME}[lessons]"] and "'" not in line
    assert (handout / WHEEL_NAME).is_file()


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_a_notebook_is_unsolved_and_links_to_each_file_that_it_names(handout, lesson):
    notebook = json.loads((handout / f"{lesson.name}.ipynb").read_text("utf-8"))
    nbformat.validate(notebook)
    texts = {"code": [], "markdown": []}
    for cell in notebook["cells"]:
        texts[cell["cell_type"]].append("".join(cell["source"]))
    blank = lesson_cells(lesson, solutions=False)
    assert texts["code"] == [cell.text for cell in blank if cell.kind == "code"]
    prose = "\n".join(texts["markdown"])
    named = re.findall(r"`((?:minitransformer|docs)/[\w/.-]+\.\w+)`", prose)
    assert named and "--handout" not in prose
    for name in named:
        assert f"[`{name}`](reference/{name})" in prose and (handout / "reference" / name).is_file()


def test_the_reference_has_no_solution_and_the_derivations_links_hold(handout):
    assert not any(b"BEGIN SOLUTION" in path.read_bytes() for path in handout.rglob("*.py"))
    pages = list((handout / "reference/docs/derivations").glob("*.md"))
    assert len(pages) > 5
    for page in pages:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_it_has_only_students_pages_and_their_links_hold(handout):
    pages = {path: path.read_text("utf-8") for path in handout.rglob("*.md")}
    with ZipFile(handout / WHEEL_NAME) as wheel:
        packed = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith(".md")]
    assert handout / "reference/docs/course.md" in pages and len(packed) == len(pages)
    for text in [*pages.values(), *packed]:
        assert not re.search(r"Listen for|`keys/|secret\.txt", text), text[:40]
    for path, text in pages.items():
        for target in re.findall(r"\]\(([\w-]+\.md)[#)]", text):
            assert (path.parent / target).exists(), (path, target)
    notebooks = re.findall(r"(?m)^\[\d+\]: (.+)", pages[handout / "reference/docs/glossary.md"])
    assert notebooks and all((handout / "reference/docs" / path).is_file() for path in notebooks)


def test_nothing_is_overwritten_and_two_builds_are_not_mixed(tmp_path):
    mine = [tmp_path / "README.txt", tmp_path / "05_attention.ipynb"]
    for path in mine:
        path.write_text("mine")
    assert {path for path, written in write_handout(tmp_path) if not written} == set(mine)
    assert not any(written for _, written in write_handout(tmp_path))
    assert all(path.read_text("utf-8") == "mine" for path in mine)
    (tmp_path / WHEEL_NAME).write_text("older")
    with pytest.raises(InputError, match="Choose a new folder"):
        next(write_handout(tmp_path))
    assert (tmp_path / WHEEL_NAME).read_text("utf-8") == "older"


def first_cell(drive):
    """The cell for Colab, with its Drive at `drive`."""
    code = lesson_cells(lessons()[0], solutions=False)[1].text
    return code.replace("/content/drive", drive.as_posix())


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """Colab without the package, and with a pip that only notes what it was given."""
    colab = SimpleNamespace(drive=Mock(), files=Mock(), installed=[], status=0)

    def pip(command, **_):
        colab.installed.append((command[-1].name, command[-1].read_text("utf-8")))
        return SimpleNamespace(returncode=colab.status, stderr="no room")

    def put(name, age=0):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        os.utime(tmp_path / name, (2e9 - age, 2e9 - age))

    def run():
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "google.colab", colab)
            patch.delitem(sys.modules, "minitransformer")
            patch.setattr(subprocess, "run", pip)
            patch.setattr(tempfile, "tempdir", str(tmp_path))
            patch.setattr(importlib.util, "find_spec", lambda _: colab.spec)
            exec(code, {})

    code, colab.put, colab.run, colab.spec = first_cell(tmp_path / "drive"), put, run, None
    (tmp_path / "content").mkdir()
    monkeypatch.chdir(tmp_path / "content")
    return colab


@pytest.mark.parametrize("place", ["content", "drive/MyDrive", "drive/MyDrive/handout"])
def test_colab_installs_the_newest_wheel_under_its_proper_name(colab, place):
    copy = f"{place}/{WHEEL_NAME.replace('.whl', ' (1).whl')}"
    colab.put(f"drive/MyDrive/{WHEEL_NAME}", age=100)
    colab.put(copy)
    colab.run()
    assert set(colab.installed) == {(WHEEL_NAME, copy)} and not colab.files.upload.called


@pytest.mark.parametrize("spec", [None, SimpleNamespace(origin=None)], ids=["absent", "a folder"])
def test_colab_asks_for_the_wheel_and_can_do_without_drive(colab, capsys, spec):
    colab.spec, colab.drive.mount.side_effect = spec, ValueError("mount failed")
    with pytest.raises(AssertionError, match="Run this cell again"):
        colab.run()
    assert not colab.installed and "Download your work folder" in capsys.readouterr().out
    colab.files.upload.side_effect = lambda: colab.put(f"content/{WHEEL_NAME}")
    colab.run()
    assert set(colab.installed) == {(WHEEL_NAME, f"content/{WHEEL_NAME}")}


def test_colab_keeps_an_install_if_there_is_no_wheel_and_shows_why_pip_failed(colab):
    colab.spec, colab.status = SimpleNamespace(origin="__init__.py"), 1
    colab.run()
    assert colab.drive.mount.called and not colab.files.upload.called and not colab.installed
    colab.put(f"content/{WHEEL_NAME}")
    with pytest.raises(AssertionError, match="no room"):
        colab.run()


@pytest.mark.slow
def test_on_colab_the_real_pip_replaces_an_equal_version(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    stand_in = "import sys, unittest.mock as mock; sys.modules['google.colab'] = mock.Mock()"
    code = f"{stand_in}\n{first_cell(tmp_path / 'drive')}\nimport minitransformer"
    version = WHEEL_NAME.split("-")[1]
    for build in ("first", "second"):
        with ZipFile(tmp_path / WHEEL_NAME, "w") as wheel:
            wheel.writestr("minitransformer/__init__.py", f"print('{build}')")
            about = f"Metadata-Version: 2.1\nName: minitransformer\nVersion: {version}\n"
            for name, text in {"METADATA": about, "WHEEL": WHEEL, "RECORD": ""}.items():
                wheel.writestr(f"{INFO}/{name}", text)
        offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        output = subprocess.check_output([python, "-I", "-c", code], cwd=tmp_path, env=offline)
        assert output.split()[-1].decode() == build
