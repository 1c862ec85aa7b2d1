"""The command that writes a course folder, its secret, and the roster."""

import pytest

from minitransformer import InputError
from minitransformer.cli.main import main
from minitransformer.course.authoring.catalogue import find_lesson
from minitransformer.course.classroom import folder
from minitransformer.course.classroom.roster import KEPT
from minitransformer.course.classroom.secret import secret_of
from tests.classroom.helpers import SECRET


def write_course(path, tool):
    list(folder.write_course(path, tool, chosen=[find_lesson(5)]))


def contents(path):
    return {p.relative_to(path).as_posix(): p.read_bytes() for p in path.rglob("*") if p.is_file()}


def test_a_second_run_adds_late_students_and_changes_nothing(tmp_path, capsys):
    course, roster = tmp_path / "course", tmp_path / "roster.csv"
    command = ["lessons", str(course), "--nbgrader", "--only", "5", "--roster", str(roster)]
    roster.write_text("ada")
    assert main(command) == 0
    secret = (course / "secret.txt").read_text().strip()
    assert [name for name, text in contents(course).items() if secret.encode() in text] == [
        "secret.txt"
    ]
    (course / "nbgrader_config.py").write_text("# mine")
    (course / "keys/debug_3/ada.md").write_text("mine")
    before = contents(course)
    roster.write_text("ada\nbob")
    assert main(command) == 0
    after = contents(course)
    assert {name for name in before if before[name] != after[name]} == {
        KEPT,
        "personal/debug_3_for_the_class.ipynb",
    }
    assert {name.replace("bob", "ada") for name in after.keys() - before.keys()} == {
        name for name in before if "ada" in name
    }
    assert "configure(c" in capsys.readouterr().err  # the config that was left lacks it


def test_each_folder_gets_its_own_secret_and_a_given_one_gives_the_same_files(tmp_path):
    for name in "abcd":
        (tmp_path / name).mkdir()
        if name in "cd":
            (tmp_path / name / "secret.txt").write_text(f"\ufeff{SECRET}\r\n", "utf-8")
        write_course(tmp_path / name, "nbgrader")
    a, b, c, d = (contents(tmp_path / n)["source/05_attention/05_attention.ipynb"] for n in "abcd")
    assert a != b and c == d


@pytest.mark.parametrize(
    ("secret", "words"),
    [(None, "old secret back"), (SECRET, "old secret back"), ("2026", "could be guessed")],
)
def test_a_lost_changed_or_weak_secret_is_refused(tmp_path, secret, words):
    write_course(tmp_path, "nbgrader")
    (tmp_path / "secret.txt").unlink()
    if secret:
        (tmp_path / "secret.txt").write_text(secret)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=words):
        write_course(tmp_path, "otter")
    assert contents(tmp_path) == before


def test_a_mistake_in_the_command_writes_nothing(tmp_path, capsys):
    course = str(tmp_path / "course")
    assert main(["lessons", course, "--roster", "class.csv"]) == 2
    assert "Add --nbgrader or --otter" in capsys.readouterr().err
    assert main(["lessons", course, "--otter", "--roster", str(tmp_path / "class.csv")]) == 2
    assert "Cannot read the roster" in capsys.readouterr().err
    assert main(["lessons", course, "--otter", "--id-column", "SID"]) == 2
    assert "Add --roster" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_graded_notebook_keeps_work_where_the_hand_outs_does(tmp_path):
    write_course(tmp_path, "nbgrader")
    text = (tmp_path / "source/05_attention/05_attention.ipynb").read_text("utf-8")
    assert r"keep_work_in(\"my_work\")" in text


def test_only_the_chosen_lessons_and_what_follows_them_are_written(tmp_path):
    (tmp_path / "class.csv").write_text("ada")
    words = ["--otter", "--only", "2,6", "--roster", str(tmp_path / "class.csv")]
    assert main(["lessons", str(tmp_path), *words]) == 0
    names = sorted(path.stem for path in tmp_path.glob("masters/*.ipynb"))
    assert names == ["02_autograd", "06_masks_and_heads", "debug_1", "wiring_1"]


def test_a_course_inside_a_course_is_warned_of(tmp_path):
    (tmp_path / "secret.txt").write_text("x" * 20)
    with pytest.warns(UserWarning, match="inside the course folder"):
        assert secret_of(tmp_path / "my_course") != secret_of(tmp_path)
