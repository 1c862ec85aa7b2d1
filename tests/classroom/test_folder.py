"""The command that writes a course folder, its secret, and the roster."""

import sys
from pathlib import Path

import pytest

from minitransformer import InputError
from minitransformer.cli.main import main
from minitransformer.course.authoring.catalogue import find_lesson
from minitransformer.course.classroom import folder
from minitransformer.course.classroom.roster import read_roster
from minitransformer.course.student import keeping
from tests.classroom.helpers import SECRET


@pytest.fixture(autouse=True)
def one_lesson(monkeypatch):
    monkeypatch.setattr(folder, "lessons", lambda: [find_lesson(5)])


def contents(path):
    return {p.relative_to(path).as_posix(): p.read_bytes() for p in path.rglob("*") if p.is_file()}


def test_a_second_run_adds_late_students_and_changes_nothing(tmp_path, capsys):
    course, roster = tmp_path / "course", tmp_path / "roster.csv"
    command = ["lessons", str(course), "--nbgrader", "--roster", str(roster)]
    roster.write_text("ada")
    assert main(command) == 0
    secret = (course / "secret.txt").read_text().strip()
    assert [name for name, text in contents(course).items() if secret.encode() in text] == [
        "secret.txt"
    ]
    (course / "nbgrader_config.py").write_text("# mine")
    (course / "keys/debug_1/ada.md").write_text("mine")
    before = contents(course)
    roster.write_text("ada\nbob")
    assert main(command) == 0
    after = contents(course)
    assert before.items() <= after.items()
    assert {name.replace("bob", "ada") for name in after.keys() - before.keys()} == {
        name for name in before if "ada" in name
    }
    assert "configure(c" in capsys.readouterr().err  # the config that was left lacks it


def test_each_folder_gets_its_own_secret_and_a_given_one_gives_the_same_files(tmp_path):
    for name in "abcd":
        (tmp_path / name).mkdir()
        if name in "cd":
            (tmp_path / name / "secret.txt").write_text(f"\ufeff{SECRET}\r\n", "utf-8")
        list(folder.write_course(tmp_path / name, "nbgrader"))
    a, b, c, d = (contents(tmp_path / n)["source/05_attention/05_attention.ipynb"] for n in "abcd")
    assert a != b and c == d


@pytest.mark.parametrize(
    ("secret", "words"),
    [(None, "old secret back"), (SECRET, "old secret back"), ("2026", "could be guessed")],
)
def test_a_lost_changed_or_weak_secret_is_refused(tmp_path, secret, words):
    list(folder.write_course(tmp_path, "nbgrader"))
    (tmp_path / "secret.txt").unlink()
    if secret:
        (tmp_path / "secret.txt").write_text(secret)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=words):
        list(folder.write_course(tmp_path, "otter"))
    assert contents(tmp_path) == before


def test_a_mistake_in_the_command_writes_nothing(tmp_path, capsys):
    course = str(tmp_path / "course")
    assert main(["lessons", course, "--roster", "class.csv"]) == 2
    assert "Add --nbgrader or --otter" in capsys.readouterr().err
    assert main(["lessons", course, "--otter", "--roster", str(tmp_path / "class.csv")]) == 2
    assert "Cannot read the roster" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_fetched_assignments_share_a_work_folder_which_on_colab_is_on_drive(tmp_path, monkeypatch):
    list(folder.write_course(tmp_path, "nbgrader"))
    text = (tmp_path / "source/05_attention/05_attention.ipynb").read_text("utf-8")
    assert r"keep_work_in(\"../my_work\")" in text
    monkeypatch.setattr(keeping, "_folder", None)
    monkeypatch.setattr(keeping, "DRIVE", tmp_path)
    monkeypatch.setitem(sys.modules, "google.colab", sys)
    keeping.keep_work_in("../my_work")
    assert (tmp_path / "my_work").is_dir()


def roster_of(tmp_path, content):
    path = tmp_path / "roster.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_roster(path)


@pytest.mark.parametrize(
    "content",
    [
        "007\nzoë\no'neil@example.org",
        "\ufeffid\r\n007\r\n\r\n zoe\u0308 \r\no'neil@example.org\r\n007\r\n",
        "Student\r007,\rzoë,\ro'neil@example.org,\r",
        "Student ID\n007\nzoë\no'neil@example.org".encode("utf-16"),
        'Name,SID\n"A, B",007\n"C ""D""",zoë\nE,"o\'neil@example.org"\n,\n',
        "sep=;\nClass list, spring\n\nName;User name\nA, B;007\nC;zoë\n"
        "Name;User name\nE;o'neil@example.org",
        "email\tID\t\na@example.org\t007\t\nb@example.org\tzoë\t\n\to'neil@example.org\t",
    ],
)
def test_rosters_as_people_save_them(tmp_path, content):
    assert roster_of(tmp_path, content) == ["007", "zoë", "o'neil@example.org"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "lists no students"),
        ("id,name\n", "lists no students"),
        ("ada\nAda", "line 2: Ada and ada differ only in case"),
        ("ada\n../bob", "line 2: '../bob' cannot name"),
        ("Ada Lovelace", "cannot name"),
        ("ada+1", "cannot name"),
        ("NUL", "cannot name"),
        ("id\n1.23457E+11", "line 2: a spreadsheet has turned"),
        ("id\n1815.0", "a spreadsheet has turned"),
        ("name,id\nAda,ada\nBob,", "line 3: this row has no id"),
        ("Ada,ada\nBob,bob", "several columns"),
        ("name,SID,Email\nAda,1,a@example.org", "could be SID or Email"),
        ("name,id\nLovelace,Ada,ada", "line 2: there are more cells"),
        ('id,name\nada,"Ada\nbob,Bob', "line 2: a quoted cell is not closed"),
        ("zoë".encode("cp1252"), "line 1: not UTF-8. Save the roster"),
        (b"PK\x03\x04", "a workbook"),
    ],
)
def test_a_roster_that_is_unclear_is_refused(tmp_path, content, words):
    with pytest.raises(InputError) as error:
        roster_of(tmp_path, content)
    assert words in str(error.value)


def test_a_canvas_export_has_two_students():
    path = Path(__file__).parents[1] / "data/inputs/more/roster-canvas.csv"
    assert read_roster(path) == ["501", "502"]
