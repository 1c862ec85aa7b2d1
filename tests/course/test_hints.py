"""Hints come when they are asked for, and never because a cell has run again."""

import pytest

from minitransformer import course
from minitransformer.course.authoring.catalogue import Cell
from minitransformer.course.authoring.solutions import run_as_module
from minitransformer.course.publishing.running import execute

SLIP = "def blend(weights, words):\n    return words @ weights\n"


def shown(capsys, *arguments, **options):
    course.hint(*arguments, **options)
    return capsys.readouterr().out


def test_in_a_script_hints_come_one_at_a_time_and_end_with_the_solution(capsys):
    texts = [shown(capsys, "attention") for _ in range(5)]
    assert [text.count("**Hint ") for text in texts] == [1, 2, 3, 3, 3]
    assert ["dk = ds.mT @ self.q" in text for text in texts] == [False] * 3 + [True] * 2
    assert "SOLUTION" not in texts[-1]


def test_a_numbered_hint_is_always_the_same(capsys):
    (text,) = {shown(capsys, "attention", 2) for _ in range(3)}
    assert text.count("**Hint ") == 2 and 'course.hint("attention", 3)' in text


def test_the_next_hint_has_the_fix_that_the_failure_keeps_back(capsys):
    with pytest.raises(AssertionError) as failure:
        course.check("blend", run_as_module(SLIP).blend)
    assert "weights @ words" not in str(failure.value)
    assert "no fix for line 1" in shown(capsys, "blend", line=1)
    assert "- return words @ weights\n+ return weights @ words" in shown(capsys, "blend")
    assert shown(capsys, "blend").count("**Hint ") == 1


def test_a_pass_ends_the_offer_of_a_fix(capsys):
    with pytest.raises(AssertionError):
        course.check("blend", run_as_module(SLIP).blend)
    course.check("blend", run_as_module(SLIP.replace("words @ weights", "weights @ words")).blend)
    assert "no fix" in shown(capsys, "blend", line=2)


@pytest.mark.parametrize(
    "arguments, words",
    [(["atention"], "Did you mean 'attention'"), ([len], "Unknown"), (["blend", 0], "from 1 to 3")],
)
def test_a_slip_in_the_call_gets_one_line(capsys, arguments, words):
    (line,) = shown(capsys, *arguments).splitlines()
    assert words in line and len(line) < 100


@pytest.mark.slow
def test_run_all_reveals_nothing_more(tmp_path):
    check = Cell("code", 'course.check("blend", blend)', ("raises-exception",))
    asks = [Cell("code", f'course.hint("blend"{more})') for more in ("", ", 2")]
    cells = [
        Cell("code", "from minitransformer import course"),
        Cell("code", f"\n\n{SLIP}"),
        check,
        *asks,
    ]
    fix = Cell("code", 'course.hint("blend", line=4)')
    notebook, _ = execute([*4 * cells, fix], tmp_path)
    texts = [cell.outputs[0].data["text/plain"] for cell in notebook.cells if "hint" in cell.source]
    assert [text.count("**Hint ") for text in texts] == 4 * [1, 2] + [0]
    assert ["weights @ words" in text for text in texts] == 8 * [False] + [True]
    failure = notebook.cells[2].outputs[-1].evalue
    assert "Line 4, in blend:" in failure and fix.text in failure
