"""Worker processes under a script, a notebook and a terminal, with nothing patched."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers import SMALL, same_weights

# It has no `if __name__ == "__main__"`, as students' scripts do not.
PROGRAM = """
import os, pathlib
import minitransformer as mt

class Mine(mt.ops.ReLU):
    def backward(self, dy):
        with open(f"{{os.getpid()}}.pid", "a") as file:
            file.write(".")
        return super().backward(dy) / 2

with mt.override(mt.ops.ReLU, Mine):
    try:
        mt.train({pairs!r}, out="run", steps=10**6, threads=2, **{options!r})
    except KeyboardInterrupt as stop:
        print(stop)
    steps = len(pathlib.Path("run/log.jsonl").read_bytes().splitlines())
    mt.train({pairs!r}, out="alone", steps=10**6, stop_after=steps, threads=1, **{options!r})
"""
# The program presses Ctrl-C itself, once a worker has taken a few steps.
STOPPER = """
import _thread, pathlib, threading, time

def stop():
    while sum(x.stat().st_size > 20 for x in pathlib.Path().glob("*.pid")) < 2:
        time.sleep(0.05)
    _thread.interrupt_main()

threading.Thread(target=stop, daemon=True).start()
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def program(pairs_file):
    options = {name: value for name, value in SMALL.items() if name != "threads"}
    return PROGRAM.format(pairs=str(pairs_file), options=options)


def assert_two_processes_trained_as_one(folder):
    assert len(list(folder.glob("*.pid"))) == 2
    with pytest.warns(UserWarning):  # of the unfinished runs, and of their own op
        assert same_weights(folder / "run", folder / "alone")


def test_a_script_with_its_own_op(pairs_file, tmp_path):
    (tmp_path / "script.py").write_text(STOPPER + program(pairs_file), encoding="utf-8")
    words = [sys.executable, "script.py"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=300)
    assert done.returncode == 0 and b"Saved at step" in done.stdout, done.stderr
    assert_two_processes_trained_as_one(tmp_path)


@pytest.mark.slow
def test_a_notebook_with_its_own_op(pairs_file, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(STOPPER + program(pairs_file))]
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert_two_processes_trained_as_one(tmp_path)


def members(group):
    """The living processes of a process group."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, owner = path.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(owner) == group and state != "Z":
            yield int(path.parent.name)


def wait_until(holds):
    deadline = time.monotonic() + 200
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@linux
@pytest.mark.slow
@pytest.mark.parametrize("how", ["Ctrl-C", "Ctrl-C while a worker starts", "kill -9"])
def test_no_process_and_no_shared_memory_is_left(how, pairs_file, tmp_path):
    words = [sys.executable, "-c", program(pairs_file)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(words, cwd=tmp_path, **pipes) as parent:
        try:
            wait_until(lambda: len(list(members(parent.pid))) == 4)  # with two resource trackers
            if "starts" not in how:
                wait_until(lambda: sum(x.stat().st_size > 20 for x in tmp_path.glob("*.pid")) == 2)
            maps = Path(f"/proc/{parent.pid}/maps").read_text().splitlines()
            shared = [line for line in maps if " rw-s " in line]
            assert shared and all(line.endswith("(deleted)") for line in shared)
            parent.kill() if how == "kill -9" else os.killpg(parent.pid, signal.SIGINT)
            said, errors = parent.communicate(timeout=200)
            wait_until(lambda: not list(members(parent.pid)))
        finally:
            for number in members(parent.pid):
                os.kill(number, signal.SIGKILL)
    assert errors == b"" and (how == "kill -9" or b"Saved at step" in said)


@pytest.mark.slow
def test_a_program_can_end_while_a_daemon_thread_is_training(pairs_file, tmp_path):
    """Python ends its children with SIGTERM and then waits for them, but workers ignore that."""
    script = f"""
import pathlib, threading, time
threading.Thread(target=exec, args=({program(pairs_file)!r}, globals()), daemon=True).start()
while sum(x.stat().st_size > 20 for x in pathlib.Path().glob("*.pid")) < 2:
    time.sleep(0.05)
"""
    words = [sys.executable, "-c", script]
    assert subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=100).returncode == 0
