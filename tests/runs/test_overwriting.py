"""--overwrite: whatever goes wrong, and whenever, the old run or the new one is there, whole."""

import errno
import json
import os
import shutil
import signal
from itertools import count

import pytest

import minitransformer as mt
from minitransformer.runs import RunFolder
from minitransformer.training.trainer import Trainer
from tests.helpers import same_weights
from tests.runs.damage import TINY, copies_before_each_rename, resume
from tests.runs.test_disks import Disk

pytestmark = pytest.mark.usefixtures("no_report")
NEW = TINY | {"steps": 2, "save_every": 0, "seed": 1}


@pytest.fixture(scope="module")
def other_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "pairs.en-fr.tsv"
    path.write_text("".join(f"word {i}\tmot {i}\n" for i in range(60)))
    return path


@pytest.fixture(scope="module")
def unbroken(other_file):
    return mt.train(other_file, out=other_file.parent / "unbroken", **NEW).path


def files_of(run):
    return {path.name: path.read_bytes() for path in run.glob("[!.]*") if path.is_file()}


def which_run(run, old, new):
    """Fails unless `run` is all of `old`, or opens and resumes as `new`."""
    loaded = mt.load(run, "cpu")
    if RunFolder(run).read_record() == RunFolder(old).read_record():
        assert files_of(run) == files_of(old) and same_weights(run, old)
        return "old"
    assert loaded.log and loaded.vocabulary.to_json() == mt.load(new, "cpu").vocabulary.to_json()
    assert loaded.held_out(None, None, None) == mt.load(new, "cpu").held_out(None, None, None)
    losses = [row["loss"] for row in resume(run).log]
    assert losses == [row["loss"] for row in mt.load(new, "cpu").log] and same_weights(run, new)
    assert all(path.is_file() for path in run.iterdir())
    assert files_of(run).get("report.html") != files_of(old)["report.html"]
    return "new"


@pytest.fixture
def old(finished, tmp_path):
    path = shutil.copytree(finished, tmp_path / "old")
    (path / "report.html").write_text("of the old run")
    return path


def failing(function, disk):
    def call(*arguments, **options):
        disk.writes -= 1
        if disk.writes < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return function(*arguments, **options)

    return call


def test_each_write_and_rename_fails_in_turn(old, other_file, unbroken, tmp_path, monkeypatch):
    outcomes = []
    for writes in count():
        run, disk = shutil.copytree(old, tmp_path / f"{writes}"), Disk(writes)
        with monkeypatch.context() as patched:
            for module in ("files", "runs.folder"):
                patched.setattr(f"minitransformer.{module}.open", disk.open, raising=False)
            patched.setattr(os, "replace", failing(os.replace, disk))
            try:
                mt.train(other_file, out=run, overwrite=True, **NEW)
                break
            except mt.InputError as error:
                message = str(error)
        outcomes.append(which_run(run, old, unbroken))
        assert ("the earlier one is still in" if outcomes[-1] == "old" else "--resume") in message
    assert outcomes == sorted(outcomes, reverse=True)
    assert min(outcomes.count("old"), outcomes.count("new")) > 10


def test_a_crash_before_each_rename(old, other_file, unbroken, tmp_path, monkeypatch):
    run = shutil.copytree(old, tmp_path / "run")
    with monkeypatch.context() as patched:
        moments = copies_before_each_rename(run, patched)
        mt.train(other_file, out=run, overwrite=True, **NEW)
    assert {which_run(moment, old, unbroken) for moment in moments} == {"old", "new"}
    for moment in moments[::4]:  # and nothing that the crash left is in the way
        mt.train(other_file, out=moment, overwrite=True, **NEW)
        assert set(os.listdir(moment)) == set(os.listdir(run)) and same_weights(moment, unbroken)


@pytest.mark.parametrize(
    "error, said", [(MemoryError, "Out of memory"), (KeyboardInterrupt, "Stopped")]
)
def test_a_new_run_that_fails_at_its_first_step(old, other_file, monkeypatch, error, said):
    def update(_):
        raise error

    before = files_of(old)
    monkeypatch.setattr(Trainer, "update", update)
    with pytest.raises((mt.InputError, error), match=f"{said}.*earlier one is still in"):
        mt.train(other_file, out=old, overwrite=True, **NEW)
    assert files_of(old) == before and all(path.is_file() for path in old.iterdir())


def test_an_untrained_model_replaces_nothing(old, other_file, monkeypatch):
    before = files_of(old)
    monkeypatch.setattr(RunFolder, "cut_log", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="before the first step.*still in"):
        mt.train(other_file, out=old, overwrite=True, **NEW)
    assert files_of(old) == before


def test_another_corpus_is_replaced_only_if_out_names_it(
    pairs_file, other_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    german = mt.train(pairs_file, **NEW).path
    before, french = files_of(german), mt.train(other_file, **NEW).path
    assert mt.train(other_file, overwrite=True, **NEW).path == french != german
    assert mt.train(pairs_file, overwrite=True, columns="2,1", **NEW).path.name == "pairs-3"
    assert files_of(german) == before
    assert mt.train(pairs_file, overwrite=True, **NEW).path == german
    assert same_weights(mt.train(other_file, out=german, overwrite=True, **NEW).path, french)


def test_a_users_config_that_mentions_us_is_not_a_run(pairs_file, tmp_path):
    (tmp_path / "config.json").write_text(
        json.dumps({"format_version": 1, "minitransformer": "0.1"})
    )
    before = files_of(tmp_path)
    with pytest.raises(mt.InputError, match="is not a run"):
        mt.train(pairs_file, out=tmp_path, overwrite=True, **NEW)
    assert files_of(tmp_path) == before
