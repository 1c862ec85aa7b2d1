"""The docs' links lead somewhere, and what they say of the API and the source is true."""

import inspect
import re
from pathlib import Path

import pytest

import minitransformer as mt
from benchmarks.one_step import files_entered
from minitransformer import course, experiments, models, plots
from minitransformer.autograd import Watcher, watch
from minitransformer.cli.main import main
from minitransformer.data import Vocabulary, load_corpus
from minitransformer.data.batches import Batch
from minitransformer.nn import functional
from minitransformer.tasks.translation import Run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    text = re.sub(r"```.*?```|\$\$.*?\$\$|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_the_checker_really_says(monkeypatch, capsys):
    readme = (ROOT / "README.md").read_text("utf-8")
    command, *shown = re.search(r"(?s)```text\n\$ minitransformer (.*?)```", readme)[1].splitlines()
    monkeypatch.chdir(ROOT)
    assert main(command.split()) == 1
    assert len(shown) > 3 and set(shown) <= set(capsys.readouterr().out.splitlines())


API = (ROOT / "docs" / "api.md").read_text("utf-8")
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
PUBLIC = [mt, mt.nn, mt.ops, mt.optim, functional]


@pytest.mark.parametrize("module", PUBLIC)
def test_the_public_names_exist_and_are_listed(module):
    assert all(hasattr(module, name) for name in module.__all__)
    assert set(module.__all__) - set(re.findall(r"\w+", API)) == set()


def test_the_page_spells_each_call_as_the_code_does():
    homes = {"mt": mt, "F": functional, "nn": mt.nn, "optim": mt.optim, "models": models}
    calls = re.findall(r"\b(mt|F|nn|optim|models)\.(\w+)\(((?:[^()]|\([^()]*\))*)\)", API)
    assert len(calls) > 50
    for home, name, arguments in calls:
        page = inspect.signature(eval(f"(lambda {arguments}: None)", {"mt": mt})).parameters
        code = inspect.signature(getattr(homes[home], name)).parameters
        named = [p for p in page.values() if p.kind == p.POSITIONAL_OR_KEYWORD]
        assert [p.name for p in named] == list(code)[: len(named)], name
        assert all(p.default in (p.empty, code[p.name].default) for p in named), name


def test_every_public_callable_has_a_docstring():
    modules = [*PUBLIC, models, plots, experiments, course]
    things = [getattr(module, name) for module in modules for name in module.__all__]
    things += [Vocabulary, Batch, Run, Watcher, watch, load_corpus]
    for cls in [thing for thing in things if inspect.isclass(thing)]:
        methods = [getattr(cls, name) for name in dir(cls) if not name.startswith("_")]
        ours = [
            x for x in methods if inspect.isroutine(x) and "minitr" in str(inspect.getmodule(x))
        ]
        # A class's own docstring describes its two passes.
        things += [x for x in ours if x.__name__ not in ("forward", "backward")]
    assert sorted({x.__qualname__ for x in things if callable(x) and not x.__doc__}) == []


def reading_order():
    """A name with no folder is in the folder of the name before it."""
    for row in re.findall(r"^\| \d+ \|(.*?)\|", ARCHITECTURE, re.M):
        folder = Path()
        for name in re.findall(r"`(.+?)`", row):
            folder = Path(name).parent if "/" in name else folder
            yield (folder / Path(name).name).as_posix()


@pytest.mark.parametrize("preset", ["toy", "quick", "tiny"])
def test_a_step_enters_only_files_of_the_reading_order(preset):
    entered, order = files_entered(preset), list(reading_order())
    assert all((ROOT / "minitransformer" / name).is_file() for name in order)
    assert "training/step.py" in entered and set(entered) <= set(order)
    assert [name for name in entered if re.search("cuda|gpu|mpi|alternative|variant", name)] == []
