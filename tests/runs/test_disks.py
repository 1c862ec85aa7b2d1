"""Full disks, read-only folders, and a crash between any two changes to the folder."""

import builtins
import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest

import minitransformer as mt
from minitransformer.files import write_whole
from minitransformer.runs import RunFolder
from tests.helpers import same_weights
from tests.runs.damage import TINY, copies_before_each_rename, resume

pytestmark = pytest.mark.usefixtures("no_report")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and permissions")
SHORT = TINY | {"steps": 2, "save_every": 0}


def steps_of(run):
    return [row["step"] for row in run.log]


class Disk:
    """It has room for so many writes, and for half of the next."""

    def __init__(self, writes):
        self.writes = writes

    def open(self, path, mode):
        file = builtins.open(path, mode)  # noqa: SIM115
        write = file.write

        def write_while_there_is_room(content):
            self.writes -= 1
            if self.writes >= 0:
                return write(content)
            write(content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")

        file.write = write_while_there_is_room
        return file


@pytest.mark.filterwarnings("ignore:.* is unfinished")
def test_a_disk_that_fills_at_any_write_loses_nothing(pairs_file, tmp_path, monkeypatch):
    unbroken = mt.train(pairs_file, out=tmp_path / "unbroken", **SHORT).path
    named = set()
    for writes in count():
        run, disk = tmp_path / f"{writes}", Disk(writes)
        with monkeypatch.context() as patched:
            for module in ("files", "runs.folder"):
                patched.setattr(f"minitransformer.{module}.open", disk.open, raising=False)
            try:
                mt.train(pairs_file, out=run, **SHORT)
                break
            except mt.InputError as error:
                message = str(error)
        file, _, rest = message.removeprefix(f"Cannot write {run}{os.sep}").partition(": ")
        named.add(file)
        assert rest.startswith("No space left") and not list(run.glob("*.unfinished"))
        if (run / "model.safetensors").exists():
            mt.load(run, "cpu")
        assert ("--resume" in message) == (run / "config.json").exists()
        again = resume(run) if "--resume" in message else mt.train(pairs_file, out=run, **SHORT)
        assert steps_of(again) == [1, 2] and same_weights(run, unbroken)
    assert {"config.json", "log.jsonl", "checkpoint.safetensors", "model.safetensors"} < named


@pytest.mark.filterwarnings("ignore:.* is unfinished")
def test_a_crash_at_any_rename_resumes_to_the_same_weights(tmp_path, monkeypatch):
    # Few merges and many characters: asked for the size that it reached, BPE would learn another.
    data = tmp_path / "pairs.tsv"
    data.write_text("".join(f"word {i}\t{chr(0x4E00 + i)}\n" for i in range(60)), "utf-8")
    run = tmp_path / "run"
    with monkeypatch.context() as patched:
        moments = copies_before_each_rename(run, patched)
        patched.setattr(os, "symlink", None)  # as on a memory stick
        mt.train(data, out=run, **SHORT)
    assert len(moments) > 10
    for moment in moments:
        if (moment / "model.safetensors").exists():
            mt.load(moment, "cpu")
        started = (moment / "config.json").exists()
        again = resume(moment) if started else mt.train(data, out=moment, **SHORT)
        assert steps_of(again) == [1, 2] and same_weights(moment, run)
        assert set(os.listdir(moment)) - {".lock"} == set(os.listdir(run)) - {".lock"}


def test_the_log_reaches_the_disk_before_the_checkpoint_does(paused, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    resume(paused)
    names = ("log.jsonl", "checkpoint.safetensors", "model.safetensors")
    assert synced[-3:] == [(paused / name).stat().st_ino for name in names]


@posix
@pytest.mark.parametrize("code", ["ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def test_a_folder_that_cannot_be_locked_still_trains(paused, monkeypatch, code):
    def flock(*_):
        raise OSError(getattr(errno, code), code)

    monkeypatch.setattr("fcntl.flock", flock)
    (paused / ".lock").touch()  # as a killed run leaves it
    with pytest.warns(UserWarning, match=r"paused/\.lock cannot be locked"):
        assert len(resume(paused).log) == 6


def program_after(preparation, *words):
    """The command line, in a process that first imports all that it needs and then prepares."""
    script = (
        "import os, resource, sys, filelock, encodings.utf_8_sig, minitransformer.training\n"
        "import babel.dates\n"
        "from minitransformer.cli.main import main, parse\n"
        f"parse(['doctor'])\n{preparation}\nsys.exit(main(sys.argv[1:]))"
    )
    words = [sys.executable, "-c", script, *map(str, words), "--device=cpu", "--threads=1"]
    return subprocess.run(words, input="one\n", capture_output=True, encoding="utf-8", timeout=600)


@posix
@pytest.mark.slow
def test_a_real_limit_on_file_size_leaves_the_last_save(paused, paused_original, finished):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    result = program_after(limit, "train", "--resume", paused)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "checkpoint.safetensors: File too large" in result.stderr
    assert same_weights(paused, paused_original)
    assert steps_of(resume(paused)) == [1, 2, 3, 4, 5, 6] and same_weights(paused, finished)


@posix
@pytest.mark.slow
def test_a_read_only_folder_translates_and_refuses_training(paused, pairs_file):
    unprivileged = "if os.getuid() == 0: os.setuid(65534)"  # root may write anywhere
    with tempfile.TemporaryDirectory() as name:
        run, data = shutil.copytree(paused, Path(name, "run")), shutil.copy(pairs_file, name)
        for path in (*run.iterdir(), run, Path(data), Path(name)):
            path.chmod(0o555 if stat.S_ISDIR(path.stat().st_mode) else 0o444)
        for words in (["--resume", run], ["--out", run / "new"]):
            result = program_after(unprivileged, "train", data, *words)
            assert result.returncode == 2, result.stderr
            assert f"Cannot write {words[1]}: Permission denied" in result.stderr
        result = program_after(unprivileged, "translate", run)
        assert result.returncode == 0 and result.stdout.count("\n") == 1, result.stderr
        assert same_weights(run, paused) and len(RunFolder(run).read_log()) == 4


def test_a_save_waits_for_a_program_that_has_the_file_open(tmp_path, monkeypatch):
    refusals, replace = [PermissionError("in use")] * 2, os.replace

    def as_on_windows(draft, path):
        if refusals:
            raise refusals.pop()
        replace(draft, path)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write_whole(tmp_path / "model", b"new")
    assert (tmp_path / "model").read_bytes() == b"new" and not refusals
