"""What `train` does, and says, between reading the data and its first step."""

import pytest

import minitransformer as mt
from minitransformer import progress
from minitransformer.data import read_pairs
from tests.helpers import SMALL, small

pytestmark = pytest.mark.usefixtures("no_report")
SHORT = SMALL | {"steps": 1}


def test_notes_come_first_and_each_slow_phase_has_a_bar(pairs_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    mt.train(pairs_file, out=tmp_path / "a", **SHORT | {"quiet": False})
    said = capsys.readouterr().err
    phases = ["Reading:", "Held out", "Learning the vocabulary:", "Encoding:", "Data:", "step 0/1"]
    assert sorted(phases, key=said.index) == phases
    mt.train(pairs_file, out=tmp_path / "b", **SHORT).evaluate(pairs_file)
    assert not capsys.readouterr().err


def test_a_misaligned_pair_does_not_lengthen_every_search(pairs_file, tmp_path, capsys):
    data, options = tmp_path / "a.tsv", SHORT | {"valid": pairs_file, "quiet": False}
    clean = mt.train(pairs_file, out=tmp_path / "clean", **options)
    assert "far longer" not in capsys.readouterr().err
    data.write_bytes(pairs_file.read_bytes() + b"one\t" + b"eins " * 220)
    assert mt.train(data, out=tmp_path / "run", **options).extra_length == clean.extra_length == 10
    assert "1 training pair(s) have a far longer target" in capsys.readouterr().err


def test_targets_that_are_usually_long_are_allowed_their_length(tmp_path):
    data = tmp_path / "a.tsv"
    data.write_text("".join(f"{letter}\t{'1' * (30 + i)}\n" for i, letter in enumerate("abcdefgh")))
    run = mt.train(data, valid=data, out=tmp_path / "run", **SHORT)
    source, target = map(run.vocabulary.encode, read_pairs(data).pairs[-1])
    assert 2 * len(source) + run.extra_length > len(target) > 30


def test_overlong_validation_pairs_are_counted(pairs_file, tmp_path, capsys):
    valid = tmp_path / "valid.tsv"
    valid.write_text("one\teins\n" + "two " * 30 + "\tzwei\n")
    options = small(max_length=20) | {"steps": 1, "quiet": False}
    mt.train(pairs_file, valid=valid, out=tmp_path / "run", **options)
    assert "Skipped 1 validation pair(s) longer than 20" in capsys.readouterr().err


def test_a_tilde_is_the_home_folder(pairs_file, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.tsv").write_bytes(pairs_file.read_bytes())
    mt.train("~/a.tsv", out="~/x", stop_after=1, **SMALL | {"steps": 2})
    assert (
        mt.train(resume="~/x", quiet=True).path == tmp_path / "x" and not (tmp_path / "~").exists()
    )
    (tmp_path / "~").mkdir()
    (tmp_path / "x").rename(tmp_path / "~" / "x")  # where the release would have put it
    assert len(mt.load("~/x").log) == 2


def test_a_folder_with_only_the_systems_files_is_empty(pairs_file, tmp_path):
    for name in (".DS_Store", "Thumbs.db"):
        (tmp_path / name).write_text("theirs")
    assert mt.train(pairs_file, out=tmp_path, **SHORT).log
    assert (tmp_path / ".DS_Store").read_text() == "theirs"
