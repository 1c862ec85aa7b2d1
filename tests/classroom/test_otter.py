"""The real Otter, without Docker: `otter assign`, then `otter run`."""

import json
import zipfile
from importlib.util import find_spec

import pytest

from minitransformer.course.publishing.wheel import WHEEL_NAME
from tests.classroom import helpers
from tests.classroom.helpers import LESSON, MARKS, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("otter"), reason="otter-grader is not installed"),
]

PROGRAM = """
import json, sys
from otter.cli import cli

for words in json.loads(sys.argv[1]):
    cli(words, standalone_mode=False)
"""


def autograder(folder, name):
    (path,) = (folder / "dist" / name / "autograder").glob("*.zip")
    return path


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = helpers.new_course(tmp_path_factory.mktemp("otter"), "otter")
    helpers.replace_in(folder / f"masters/{LESSON}.ipynb", "seconds: 10", "seconds: 3")
    commands = []
    for name in (assignment.name for assignment in helpers.every_assignment()):
        skip = [] if name == "debug_1" else ["--no-run-tests"]
        commands.append(["assign", f"masters/{name}.ipynb", f"dist/{name}", *skip])
    helpers.run_all(PROGRAM, folder, commands)
    return folder


@pytest.fixture(scope="module")
def results(course):
    released = course / f"dist/{LESSON}/student/{LESSON}.ipynb"
    handed_in = {kind: (LESSON, helpers.submission(released, kind)) for kind in MARKS}
    handed_in["ada"] = "debug_1", helpers.debug_submission(course, "ada", mended=True)
    handed_in["bob"] = "debug_1", helpers.debug_submission(course, "bob", mended=False)
    commands = []
    for who, (name, notebook) in handed_in.items():
        path = write(course / who / f"{name}.ipynb", notebook)
        commands.append(["run", str(path), "-a", str(autograder(course, name)), "-o", who])
    helpers.run_all(PROGRAM, course, commands)
    return {who: json.loads((course / who / "results.json").read_text()) for who in handed_in}


def score(result):
    return tuple(sum(test[key] for test in result["tests"]) for key in ("score", "max_score"))


def test_no_released_notebook_gives_anything_away(course):
    for assignment in helpers.every_assignment():
        (path,) = (course / "dist" / assignment.name / "student").iterdir()
        helpers.expect_nothing_given_away(path, assignment)


def test_the_autograder_installs_the_wheel_that_it_holds_and_has_no_secret(course):
    with zipfile.ZipFile(autograder(course, LESSON)) as archive:
        assert f"/autograder/source/files/{WHEEL_NAME}" in archive.read("environment.yml").decode()
        assert f"files/{WHEEL_NAME}" in archive.namelist()
        assert not any(helpers.SECRET.encode() in archive.read(n) for n in archive.namelist())


def test_each_submission_gets_exactly_its_marks(results):
    assert {kind: score(results[kind]) for kind in MARKS} == {k: (m, 13) for k, m in MARKS.items()}


def test_a_mended_op_gets_its_marks_and_the_result_says_whose_it_is(results):
    assert [score(results[name]) for name in ("ada", "bob")] == [(4, 4), (0, 4)]
    assert results["ada"]["output"] == "This notebook was made for ada."


def test_feedback_waits_says_what_went_wrong_and_holds_no_seed(results):
    assert {test["visibility"] for test in results["stuck"]["tests"]} == {"after_published"}
    text = json.dumps(results)
    assert all(words in text for words in ("syntax error", "loop never end", "crash or exit"))
    assert not any(task.seed in text for each in helpers.every_assignment() for task in each.tasks)


def test_gradescopes_ids_reach_the_hidden_tests():
    from nbformat.v4 import new_notebook

    from minitransformer.course.classroom.otter_hooks import RunHiddenTests

    users = [{"email": "ada@example.org", "sid": 1815}, {"email": None, "sid": None}]
    (cell,) = RunHiddenTests("", {"users": users}, {}).before_execution(new_notebook()).cells
    assert "'sent_by': ['1815', 'ada@example.org', 'ada']" in cell.source
