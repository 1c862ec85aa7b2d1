"""What release 0.1.0 offered, as the files beside this one record it.

If a test here fails, mend the code. A later release may add lines to those files, but changes none.
"""

import argparse
import gzip
import inspect
import json
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import minitransformer as mt
from minitransformer.course.authoring.catalogue import Cell
from minitransformer.course.publishing.running import execute, standard_error
from minitransformer.models import build_model
from tests.models.variants import settings_of

HERE = Path(__file__).parent
VARIANTS = json.loads((HERE / "parameters.json").read_bytes())
SIZES = dict(vocab_size=11, width=12, heads=3, feed_forward=20, encoder_layers=2, decoder_layers=2)


def lines(name):
    return (HERE / name).read_text("utf-8").splitlines()


def needs_an_absent_grader(line):
    """A grader's hooks import it. Graders are extras, and nbgrader does not run on Python 3.10."""
    return any(f".{name}_hooks" in line and not find_spec(name) for name in ("nbgrader", "otter"))


def broken_calls(released, current):
    """How a call that fits the signature `released` could fail, or mean something else, now."""
    old, new = released.parameters, current.parameters
    faults = []
    for place, was in enumerate(old.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            faults += [] if any(p.kind == was.kind for p in new.values()) else [f"no {was}"]
        elif (now := new.get(was.name)) is None:
            faults.append(f"{was.name} is gone")
        elif was.kind != was.KEYWORD_ONLY and (
            now.kind == now.KEYWORD_ONLY or list(new).index(was.name) != place
        ):
            faults.append(f"{was.name} has moved")
        elif was.default not in (was.empty, ...) and now.default != was.default:
            faults.append(f"{was.name} has another default")
    needed = [p for p in new.values() if p.default is p.empty and "*" not in str(p).split(":")[0]]
    return faults + [f"{p.name} is required" for p in needed if p.name not in old]


def signature_from(text):
    return inspect.signature(eval(f"lambda {text}: None"))


@pytest.mark.parametrize("now", ["a", "b, a", "a, *, b=1", "a, b=2", "a, b=1, *, c", "a, c=1"])
def test_a_changed_signature_is_noticed(now):
    assert broken_calls(signature_from("a, b=1"), signature_from(now))


def test_every_released_name_takes_the_calls_that_it_took():
    faults = []
    for line in lines("names.txt"):
        if needs_an_absent_grader(line):
            continue
        name, _, arguments = line.partition("(")
        path, attributes = name.split(":")
        module = import_module(f"minitransformer.{path}".rstrip("."))
        found = reduce(getattr, attributes.split("."), module)
        if arguments:
            if inspect.isclass(found) and not issubclass(found, tuple):
                found, arguments = found.__init__, f"self, {arguments}"
            released, current = signature_from(arguments[:-1]), inspect.signature(found)
            faults += [f"{name}: {fault}" for fault in broken_calls(released, current)]
    assert faults == []


def test_a_trained_translator_has_its_released_attributes(trained):
    names = ["model", "vocabulary", "max_length", "max_beam", "path", "log"]
    assert isinstance(trained, mt.Translator) and all(getattr(trained, name) for name in names)
    released = "data=None, split=None, beam=5, alpha=1.0, encoding=None, columns=None"
    assert broken_calls(signature_from(released), inspect.signature(trained.evaluate)) == []


def test_each_import_that_kept_work_can_hold_still_works():
    for line in lines("kept_imports.txt"):
        if needs_an_absent_grader(line):
            continue
        _, module, _, name = line.split()
        assert hasattr(import_module(module), name), line


def test_every_command_has_its_released_flags():
    for command, *flags in map(str.split, lines("flags.txt")):
        parser = argparse.ArgumentParser()
        import_module(f"minitransformer.cli.{command}").add_arguments(parser)
        assert set(flags) <= {flag for action in parser._actions for flag in action.option_strings}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_has_the_same_parameters_in_the_same_order_and_draws_them_alike(variant):
    with mt.seeded(0):
        model = build_model(mt.Config().with_settings(settings_of(variant, **SIZES)))
    assert [name for name, _ in model.named_parameters()] == VARIANTS[variant]["parameters"].split()
    loss = model.double().eval().loss([[4, 5, 6, 2], [7, 2, 0, 0]], [[1, 8, 2, 0], [1, 9, 10, 2]])
    assert loss.item() == pytest.approx(VARIANTS[variant]["loss"], abs=2e-6)


@pytest.mark.slow
def test_the_solved_notebooks_run_one_after_another(tmp_path):
    """In one work folder, as a student's do. So lesson 10 trains on what the others have kept."""
    paths = sorted(HERE.glob("notebooks/*.ipynb.gz"))
    for path in paths:
        stored = json.loads(gzip.decompress(path.read_bytes()))["cells"]
        cells = [
            Cell("code", "".join(cell["source"]), tuple(cell["metadata"].get("tags", ())))
            for cell in stored
            if cell["cell_type"] == "code"
        ]
        notebook, _ = execute(cells, tmp_path)  # an error anywhere but in a check stops it
        assert not [text for _, text in standard_error(notebook) if "Warning" in text], path.name
        for cell in notebook.cells:
            if "check" in cell.metadata.get("tags", []):
                assert "Kept in" in cell.outputs[-1].get("text", ""), (path.name, cell.source)
    assert len(paths) == 15
