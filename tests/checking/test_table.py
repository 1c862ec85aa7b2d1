"""`minitransformer gradcheck`."""

import argparse
import importlib
import pkgutil
import re

import pytest

import minitransformer as mt
from minitransformer.checking.catalogue import CATALOGUE, class_of, example
from minitransformer.checking.table import select
from minitransformer.cli import gradcheck

OWN_FILE = """
import numpy as np
import minitransformer as mt
from minitransformer import nn, ops

class Diagonal(ops.Softmax):
    def backward(self, dy):
        return dy * self.y * (1 - self.y)

class Lookup(mt.Op):
    def forward(self, table, *, ids):
        self.shape, self.ids = table.shape, ids
        return table[ids]
    def backward(self, dy):
        dtable = np.zeros(self.shape)
        dtable[self.ids] = dy
        return dtable

class Root(mt.Op):
    def forward(self, x, gain):
        self.root, self.gain = np.sqrt(x), gain
        return gain * self.root
    def backward(self, dy):
        return dy * self.gain / (2 * self.root), (dy * self.root).sum((0, 1))

class Scale(nn.Module):
    def __init__(self, width):
        self.gain = nn.Parameter(np.ones(width))
    def forward(self, x):
        return x * self.gain

class Norm(nn.LayerNorm):
    pass

class Picky(ops.Exp):
    def forward(self, x, *, power):
        return super().forward(x.reshape(7))

class Helped(Picky):
    example_inputs = (np.linspace(0, 1, 7), {"power": 2})

class Built(Scale):
    example_arguments, example_inputs = (7,), np.linspace(1, 2, 7)

helper = 3
"""


def run(*words):
    parser = argparse.ArgumentParser()
    gradcheck.add_arguments(parser)
    return gradcheck.run(parser.parse_args(words))


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_FILE)
    return str(tmp_path / "mine.py")


def descendants(cls):
    return {each for child in cls.__subclasses__() for each in (child, *descendants(child))}


def test_every_op_and_layer_of_the_package_is_in_the_table():
    # The kernels in cuda stand in for ops, in float32 on a GPU, and are tested against those ops.
    # experiments and course lie above the table. Theirs are a gate on a head and props of checks.
    for module in pkgutil.walk_packages(mt.__path__, "minitransformer."):
        # The hooks need the graders, and the site needs Sphinx.
        if not re.search(r"__main__|\.cuda\b|_hooks$|\.site\.", module.name):
            importlib.import_module(module.name)
    ours = {
        cls
        for cls in descendants(mt.Op) | descendants(mt.nn.Module)
        if re.match(r"minitransformer\.(?!cuda|experiments|course)", cls.__module__)
        and hasattr(cls, "forward")
    } - {mt.models.EncoderDecoder}  # only a base: each of its subclasses has a row
    assert ours == set(map(class_of, CATALOGUE)), "Add a line to checking/catalogue.py"


@pytest.mark.parametrize("row", CATALOGUE)
def test_each_row_checks_the_class_that_it_names(row):
    target = example(row).target
    target = getattr(target, "__self__", target)
    assert class_of(row) in (target, type(target))


def test_the_whole_table_passes(capsys):
    assert run() == 0
    out, err = capsys.readouterr()
    assert len(re.findall(r" pass +\d\.\de[-+]\d\d\n", out)) == len(CATALOGUE) and not err


def test_rows_are_chosen_by_name():
    assert list(select(["layer_norm"])) == ["ops.LayerNorm", "nn.LayerNorm"]
    assert list(select(["nn.ReLU", "softmax"])) == ["nn.ReLU", "ops.Softmax"]
    with pytest.raises(mt.InputError, match="Did you mean 'Softmax'"):
        run("Sofmax")


@pytest.mark.parametrize("name", ["Root", "Scale", "Norm", "Helped", "Built"])
def test_a_right_class_in_a_file_passes(own, name, capsys):
    assert run(f"{own}:{name}") == 0
    assert "1 passed" in capsys.readouterr().out


@pytest.mark.parametrize("name, cause", [("Diagonal", "diagonal"), ("Lookup", "assignment")])
def test_a_wrong_class_in_a_file_exits_with_1(own, name, cause, capsys):
    assert run("relu", f"{own}:{name}") == 1
    out = capsys.readouterr().out
    assert f"Likely cause ({cause})" in out and "2 passed, 1 failed" in out


@pytest.mark.parametrize(
    "ending, words",
    [
        (":Picky", "example_inputs = "),
        (":Rot", "Did you mean 'Root'"),
        (":helper", "must be a subclass"),
        ("x.py:Root", "no file"),
    ],
)
def test_mistakes_in_naming_a_class(own, ending, words):
    with pytest.raises(mt.InputError, match=words):
        run(own + ending)


def test_a_file_that_does_not_run(tmp_path):
    (tmp_path / "broken.py").write_text("a = 1\nb = c\n")
    with pytest.raises(mt.InputError, match="line 2 with NameError"):
        run(str(tmp_path / "broken.py"))
