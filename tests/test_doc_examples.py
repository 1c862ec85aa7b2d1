"""Every Python block of the README and the docs is run, offline and in an empty folder.

The blocks of a page run in order, as one script. The library is the real one, so a wrong call
fails. Only its training is cut short, and what it would download is replaced by something small.
"""

import re
import runpy
import socket
import string
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import minitransformer as mt
from minitransformer.course.student import keeping
from minitransformer.data import load_corpus
from minitransformer.data.datasets import multi30k, shakespeare, wmt14
from minitransformer.training import planning
from tests.helpers import VERSE
from tests.pretrained.helpers import needs_the_extra, pretend_hub

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its `text` blocks are exactly what its code prints, so it trains for as long as it says.
SHOWS_ITS_OUTPUT = ROOT / "docs" / "your-own-layer.md"

STEPS = 3
FAMILIES = {
    "google-t5/t5-small": "t5",
    "openai-community/gpt2": "gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "llama",
}
# Just the 65 characters of Tiny Shakespeare, so that a prompt with any other is refused here too.
PLAYS = (re.sub(r"[^\n -~]", "", VERSE) + string.ascii_letters + "!$&',-.3:;?\n") * 3

FENCE = re.compile(r"^ *(`{3,}|~{3,}) *(\w*)[^\n]*\n(.*?)^ *\1", re.M | re.S)
TOOLS_FILE = re.compile(
    r"`(\S+/sources/\d\d_\w+\.py|\S+/exercises/lesson\d\d\.py|nbgrader_config\.py)`"
)


class Block(NamedTuple):
    language: str
    text: str
    line: int  # of the page, on which the text starts
    file: str | None  # if the paragraph above says that this is a file which some tool reads


def blocks_of(markdown):
    for fence in FENCE.finditer(markdown):
        language = "python" if fence[2].lower().startswith("py") else fence[2]
        files = TOOLS_FILE.findall(markdown[: fence.start()].rstrip().rpartition("\n\n")[2])
        line = markdown.count("\n", 0, fence.start(3)) + 1
        yield Block(language, textwrap.dedent(fence[3]), line, files[-1] if files else None)


def blocks_in(page, language="python"):
    return [block for block in blocks_of(page.read_text("utf-8")) if block.language == language]


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty folder, with stand-ins for the corpora and no network."""

    def refuse(*_, **__):
        raise OSError("An example must run offline.")

    def pairs():
        return load_corpus("phrasebook").test

    (tmp_path / "reader").mkdir()
    monkeypatch.chdir(tmp_path / "reader")
    monkeypatch.delenv("MINITRANSFORMER_DATA", raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(keeping, "_folder", None)
    monkeypatch.setattr(multi30k, "load", lambda *_: ((x := pairs())[20:], x[:10], x[10:20]))
    monkeypatch.setattr(wmt14, "load", lambda *_: pairs()[:10])
    monkeypatch.setattr(shakespeare, "load", lambda *_: PLAYS)


@pytest.fixture
def short_training(monkeypatch):
    """The length that a call asks for has been checked by the time that it is cut."""
    steps = planning._steps
    monkeypatch.setattr(planning, "_steps", lambda *arguments: min(steps(*arguments), STEPS))
    monkeypatch.setattr(planning, "_steps_that_fit", lambda *_: STEPS)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A tiny model of the right family under each name that the docs may use."""
    needs_the_extra()
    places, _ = pretend_hub(monkeypatch, tmp_path / "hub")
    places.update({name: places.pop(f"tiny/{family}") for name, family in FAMILIES.items()})


def run_as_script(blocks):
    """From a file, so that the checker can read the source. Its line numbers are the page's."""
    lines = []
    for block in blocks:
        lines += [""] * (block.line - 1 - len(lines)) + block.text.splitlines()
    Path("example.py").write_text("\n".join(lines) + "\n", "utf-8")
    runpy.run_path(str(Path("example.py").resolve()), run_name="__main__")


def load_as_nbgrader_does(file):
    pytest.importorskip("nbgrader")
    from traitlets.config import PyFileConfigLoader

    assert PyFileConfigLoader(file, ".").load_config(), "The file configures nothing."


def run_as_lessons(folder):
    """This vets the checks, and runs the solved lesson in a kernel that has no network."""
    words = [sys.executable, "-m", "minitransformer.course", "run", "--add", folder]
    result = subprocess.run(words, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


def run(blocks):
    run_as_script([block for block in blocks if not block.file])
    files = {Path(block.file): block.text for block in blocks if block.file}
    assert len(files) == sum(bool(block.file) for block in blocks), "Two blocks are one file."
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    for folder in {path.parents[1] for path in files if path.parent.name}:
        run_as_lessons(folder)
    if Path("nbgrader_config.py") in files:
        load_as_nbgrader_does("nbgrader_config.py")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_in(page) and page != SHOWS_ITS_OUTPUT],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_the_examples_run(page, offline, short_training, request):
    blocks = blocks_in(page)
    if any("hf:" in block.text for block in blocks):
        request.getfixturevalue("hub")
    run(blocks)


@pytest.mark.slow
def test_your_own_layer_runs_and_prints_what_it_shows(offline, capsys):
    run(blocks_in(SHOWS_ITS_OUTPUT))
    printed = capsys.readouterr().out.replace("runs\\", "runs/")
    shown = " ".join(block.text for block in blocks_in(SHOWS_ITS_OUTPUT, "text"))
    assert printed.split() == shown.split()


def test_a_block_is_found_however_it_is_fenced():
    markdown = (
        "```sh\nls\n```\n\n1. In a list:\n\n   ```py\n   x = 1\n   ```\n\n"
        "Add this to `nbgrader_config.py`:\n\n~~~ python\nc.x = 2\n~~~\n"
    )
    assert list(blocks_of(markdown)) == [
        ("sh", "ls\n", 2, None),
        ("python", "x = 1\n", 8, None),
        ("python", "c.x = 2\n", 14, "nbgrader_config.py"),
    ]


@pytest.mark.parametrize(
    "call",
    [
        'mt.train("multi30k:en-xx")',
        'mt.train("copy", steps=-1)',
        'mt.train("copy", minutes=1, steps=1)',
        'mt.train("copy", set={"haeds": 2})',
        'mt.train("pairs.csv")',
        'mt.load("hf:google-t5/t5-smal")',
    ],
)
def test_the_stand_ins_accept_no_wrong_call(call, offline, short_training, request):
    if "hf:" in call:
        request.getfixturevalue("hub")
    with pytest.raises(mt.InputError):
        run(list(blocks_of(f"```python\nimport minitransformer as mt\n{call}\n```")))
