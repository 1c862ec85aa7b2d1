"""The real nbgrader, from the source notebooks to the exported marks."""

import copy
import csv
from importlib.util import find_spec

import pytest

from tests.classroom import helpers
from tests.classroom.helpers import LESSON, MARKS, read, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("nbgrader"), reason="nbgrader is not installed"),
]

PROGRAM = """
import contextlib, json, sys
from jupyter_core.application import NoStart
from nbgrader.apps import NbGraderApp

for words in json.loads(sys.argv[1]):
    app = NbGraderApp.instance()
    app.initialize(words)
    with contextlib.suppress(NoStart):  # how it says that a subcommand has run
        app.start()
    app.reset()
"""
SETTINGS = """
c.Exchange.root, c.Exchange.cache, c.Exchange.assignment_dir = "exchange", "cache", "desk"
c.ExchangeCollect.check_owner = False
"""


def others_notebook():
    """An assignment of the instructor's own, in the same course."""
    from minitransformer.course.authoring.catalogue import Cell
    from minitransformer.course.classroom.assignments import notebook_with
    from minitransformer.course.classroom.for_nbgrader import cell_role

    test = (Cell("code", "assert x == 1"), cell_role("x", points=3))
    return notebook_with([(Cell("code", "x = 1"), {}), test])


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = helpers.new_course(tmp_path_factory.mktemp("nbgrader"), "nbgrader")
    (folder / "exchange").mkdir()
    helpers.replace_in(
        folder / "nbgrader_config.py",
        "configure(c, seconds=10)",
        SETTINGS + "configure(c, seconds=3)",
    )
    (folder / "source/other").mkdir()
    (folder / "source/other/other.ipynb").write_text(others_notebook())
    commands = [["generate_assignment", path.name] for path in (folder / "source").iterdir()]
    helpers.run_all(PROGRAM, folder, [*commands, ["release_assignment", LESSON]])
    return folder


@pytest.fixture(scope="module")
def marks(course):
    commands = []
    for kind in MARKS:
        notebook = helpers.submission(course / f"release/{LESSON}/{LESSON}.ipynb", kind)
        if kind == "stuck":  # also copies an exercise's cell, and deletes a check's
            cells = notebook["cells"]
            place = cells.index(helpers.exercise_cells(notebook)[1])
            cells[place + 1] = copy.deepcopy(cells[place]) | {"id": "copy"}
        write(course / f"desk/{kind}/{LESSON}/{LESSON}.ipynb", notebook)
        desk = f"--Exchange.assignment_dir=desk/{kind}"
        commands.append(["submit", LESSON, "--student", kind, desk])
    for sender, owner, mended in [("ada", "ada", 1), ("bob", "bob", 0), ("cyd", "ada", 1)]:
        notebook = helpers.debug_submission(course, owner, mended)
        write(course / f"submitted/{sender}/debug_1/debug_1.ipynb", notebook)
    write(course / "submitted/ada/other/other.ipynb", read(course / "release/other/other.ipynb"))
    commands += [
        ["collect", LESSON],
        *(["autograde", name] for name in (LESSON, "debug_1", "other")),
    ]
    commands += [["generate_feedback", LESSON, "--student", "stuck"], ["export"]]
    helpers.run_all(PROGRAM, course, commands)
    with open(course / "grades.csv") as file:
        return {
            (row["assignment"], row["student_id"]): (float(row["score"]), float(row["max_score"]))
            for row in csv.DictReader(file)
        }


def test_no_released_notebook_gives_anything_away(course):
    for assignment in helpers.every_assignment():
        (path,) = (course / "release" / assignment.name).iterdir()
        helpers.expect_nothing_given_away(path, assignment)


def test_each_submission_gets_exactly_its_marks(marks):
    assert {kind: marks[LESSON, kind] for kind in MARKS} == {k: (m, 13) for k, m in MARKS.items()}


def test_only_the_student_who_mended_their_own_op_gets_its_marks(course, marks):
    assert [marks["debug_1", name] for name in ("ada", "bob", "cyd")] == [(4, 10), (0, 10), (0, 10)]
    graded = (course / "autograded/cyd/debug_1/debug_1.ipynb").read_text("utf-8")
    assert "made for ada, but cyd handed it in" in graded


def test_the_instructors_own_assignments_are_graded_as_usual(marks):
    assert marks["other", "ada"] == (3, 3)


def test_feedback_says_what_went_wrong_and_holds_no_hidden_test(course, marks):
    page = (course / f"feedback/stuck/{LESSON}/{LESSON}.html").read_text("utf-8")
    assert all(words in page for words in ("syntax error", "loop never end", "crash or exit"))
    seeds = [task.seed for each in helpers.every_assignment() for task in each.tasks]
    assert not any(word in page for word in [*seeds, helpers.SECRET, "hidden_points"])
