"""`gradcheck` points at the line of a user's own backward pass."""

import random
import runpy
import subprocess
from time import perf_counter

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.checking.repair import backward
from minitransformer.checking.repair.edits import Edit, Splice
from minitransformer.checking.repair.program import Program
from minitransformer.checking.repair.trials import Trials
from minitransformer.course.authoring.solutions import run_as_module

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(4, 3)), RNG.normal(size=(3, 5))
CODE = '''import numpy as np
import minitransformer as mt
class Mine(mt.Op):
    def forward(self, x, w):
        """x is (N, D), and w is (D, V)."""
        self.x, self.w = x, w
        self.y = np.tanh(x @ w)
        return self.y

    def backward(self, dy):
        dz = dy * (1 - self.y**2)
        dx = dz @ self.w.T
        dw = self.x.T @ dz
        return dx, dw
'''


@pytest.fixture(autouse=True)
def time_for_the_search(monkeypatch):
    monkeypatch.setattr(backward, "SECONDS", 120)


def error_of(right, wrong, after="", **options):
    assert right in CODE
    op = run_as_module(CODE.replace(right, wrong) + after).Mine
    with pytest.raises(mt.GradientError) as caught:
        mt.gradcheck(op, X, W, check=mt.CheckOptions(**options))
    return caught.value


@pytest.mark.parametrize(
    "right, wrong, line",
    [("self.y**2", "self.y", 11), ("self.x.T @ dz", "self.x.T @ dy", 13), ("dx, dw", "dw, dx", 14)],
)
def test_the_line_is_quoted_and_the_fix_is_in_the_report(right, wrong, line):
    error = error_of(right, wrong)
    assert f"Line {line}, in backward:" in str(error) and "No known cause" not in str(error)
    assert right not in str(error) and right in error.report.fix.replace(" ** ", "**")


def test_forward_is_never_edited():
    error = error_of("np.tanh(x @ w)", "np.cosh(np.tanh(x @ w)) ** 3")
    assert error.report.fix is None and "Line" not in str(error)


def test_an_op_inside_a_function_and_a_test_is_found():
    scale = 3.0

    class Scaled(mt.Op):
        def forward(self, x):
            return scale * x

        def backward(self, dy):
            return dy / scale

    with pytest.raises(
        mt.GradientError, match="in backward:\n    return dy / scale\nOne of its op"
    ):
        mt.gradcheck(lambda x: mt.apply(Scaled, x.tanh()).sum(), X)


def test_shapes_are_given_in_the_letters_of_the_docstring():
    text = str(error_of("self.w.T", "self.w", search=False))
    assert "`dz` is (N, V) = (4, 5)" in text and "`self.w` is (D, V) = (3, 5)" in text
    assert "gufunc" not in text


def test_a_global_is_named():
    text = str(error_of("1 - self.y", "1 - y", after="y = np.ones((4, 5)) / 2"))
    assert "`y`; did you mean `self.y`?" in text


def test_an_option_turns_the_search_off(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("It searched."))
    assert error_of("dx, dw", "dw, dx", search=False).report.fix is None
    with pytest.raises(mt.InputError, match="search"):
        mt.CheckOptions(search="no")


def test_where_no_process_can_start_the_failure_is_still_reported(monkeypatch):
    monkeypatch.setattr("sys.executable", "no such program")
    assert error_of("dx, dw", "-dx, dw").report.causes == ["sign"]


def writes(x):
    np.save("x", x)


@pytest.mark.parametrize(
    "body",
    [
        "open('f', 'w')",
        "np.save('f', x)",
        "x.tofile('f')",
        "np.random.seed(0)",
        "np.seterr(all='raise')",
        "r = np.random; r.rand()",
        "len(cycle)",
        "len(large)",
        "len(losses)",
        "np.pi = 3",
        "ops.Linear.forward = None",
        "import os",
        "from numpy import savetxt; savetxt('f', x)",
        "mt.train('copy')",
        "writes(x)",
        "generator.random()",
        "stream.write('x')",
    ],
)
def test_code_that_reaches_outside_itself_is_not_copied(body, tmp_path):
    module = run_as_module(f"def f(x):\n    {body}\ndef g(input):\n    return np.exp(input).max()")
    with open(tmp_path / "log", "w") as stream:
        vars(module).update(np=np, mt=mt, ops=ops, stream=stream, generator=random.Random())
        module.writes, module.cycle, module.large = writes, [], list(range(10**5))
        module.cycle.append(module.cycle)
        module.losses = [2 * mt.Tensor(1.0, requires_grad=True)]
        assert Program(module.g).can_be_copied and not Program(module.f).can_be_copied


@pytest.mark.slow
def test_an_edit_that_never_returns_is_ended_and_earlier_results_are_kept():
    program = Program(run_as_module("def f():\n    return 1").f)
    start, end = program.span(node := program.tree.body[0].body[0].value)
    texts = ["2", "sum(iter(int, 1))"]  # the second loops inside one call
    nodes = [node, program.tree.body[0]]  # as if they were in two statements
    edits = [
        Edit("constant", 0, (each,), (Splice(start, end, text),))
        for each, text in zip(nodes, texts, strict=True)
    ]

    with Trials() as trials:
        found = trials.run(
            program, edits, lambda _: lambda work, _: work() == 2, perf_counter() + 5
        )
        assert found == edits[:1] and trials._child.poll() is not None


def test_a_file_that_was_edited_and_run_again_is_read_again(tmp_path):
    path = tmp_path / "mine.py"
    for wrong in ("dz = 2 * dy", "dz = -dy"):
        path.write_text(CODE.replace("dz = dy", wrong))
        with pytest.raises(mt.GradientError) as caught:
            mt.gradcheck(runpy.run_path(str(path))["Mine"], X, W)
        assert f"in backward:\n    {wrong}" in str(caught.value)
