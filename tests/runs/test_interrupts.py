"""Being told to stop: by a signal, by a notebook's button, or by a reader that goes away."""

import os
import signal
import subprocess
import time
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

import minitransformer as mt
from minitransformer.runs import RunFolder
from minitransformer.training import checkpoints, interrupts, loop
from minitransformer.training.trainer import Trainer
from tests.helpers import SMALL, SMALL_FLAGS, command, same_weights
from tests.runs.damage import TINY, resume

pytestmark = pytest.mark.usefixtures("no_report")
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
ENDLESS = 10**6


def saved_step(path):
    return int(RunFolder(path).read_header("checkpoint.safetensors")[1]["step"])


def wait_for_a_step(path, is_alive):
    deadline = time.monotonic() + 600
    while not RunFolder(path).read_log():
        assert is_alive() and time.monotonic() < deadline
        time.sleep(0.02)


def assert_saved_where_it_stopped(path, message, pairs_file):
    step = saved_step(path)
    assert step > 0 and f"Saved at step {step:,} of 1,000,000" in message
    assert f"--resume {path}" in message and "mt.train(resume=" in message
    assert [row["step"] for row in resume(path, stop_after=2).log] == list(range(1, step + 3))
    options = SMALL | {"steps": ENDLESS, "stop_after": step + 2}
    assert same_weights(path, mt.train(pairs_file, out=path.parent / "unbroken", **options).path)


@posix
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_and_says_how_to_resume(pairs_file, tmp_path, name):
    run, number = tmp_path / "run", getattr(signal, name)
    words = command("train", pairs_file, "--out", run, "--steps", ENDLESS, *SMALL_FLAGS)
    as_in_a_terminal = partial(signal.signal, number, signal.SIG_DFL)  # even if we are under nohup
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen([*words, "--threads=1"], **options) as process:
        try:
            wait_for_a_step(run, lambda: process.poll() is None)
            with pytest.raises(mt.InputError, match="Another process is training"):
                resume(run)
            process.send_signal(number)
            _, said = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 128 + number and "Traceback" not in said
    assert f"{saved_step(run):,} of 1,000,000" in (run / "report.html").read_text("utf-8")
    assert_saved_where_it_stopped(run, said, pairs_file)


@pytest.mark.slow
def test_a_notebooks_stop_button_saves_and_says_how_to_resume(pairs_file, tmp_path):
    jupyter = pytest.importorskip("jupyter_client")
    run = tmp_path / "run"
    options = SMALL | {"out": str(run), "steps": ENDLESS, "quiet": False}
    # With no folders to search, the kernel is this very Python.
    specs = jupyter.kernelspec.KernelSpecManager(kernel_dirs=[])
    kernel = jupyter.KernelManager(kernel_spec_manager=specs)
    kernel.start_kernel(cwd=str(tmp_path))
    client = kernel.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        cell = f"import minitransformer as mt\nmt.train({str(pairs_file)!r}, **{options})"
        client.execute(cell)
        wait_for_a_step(run, kernel.is_alive)
        kernel.interrupt_kernel()
        messages = iter(lambda: client.get_shell_msg(timeout=300), None)
        reply = next(m["content"] for m in messages if m["msg_type"] == "execute_reply")
        assert reply["status"] == "error" and kernel.is_alive()
        # The kernel lives on, and must not keep the lock.
        assert_saved_where_it_stopped(run, reply["evalue"], pairs_file)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.mark.parametrize(
    ("seconds_apart", "step", "message"), [(0.01, 5, "Saved at step 5"), (2, 4, "Stopped at once")]
)
def test_a_second_signal_stops_at_once_unless_it_is_an_echo(
    paused, finished, monkeypatch, seconds_apart, step, message
):
    update, clock = Trainer.update, count(0, seconds_apart)

    def update_with_two_signals(trainer):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        return update(trainer)

    with monkeypatch.context() as patched:
        patched.setattr(Trainer, "update", update_with_two_signals)
        patched.setattr(interrupts, "time", SimpleNamespace(monotonic=clock.__next__))
        with pytest.raises(KeyboardInterrupt, match=f"{message}.*--resume"):
            resume(paused)
    assert saved_step(paused) == step and same_weights(resume(paused).path, finished)


def test_saves_follow_the_clock(pairs_file, tmp_path, monkeypatch):
    update, save, now, saves = Trainer.update, checkpoints.save, [0], []

    def slow_update(trainer):
        now[0] += 25
        return update(trainer)

    def noted_save(folder, *arguments, **options):
        save(folder, *arguments, **options)
        saves.append(saved_step(folder.path))

    monkeypatch.setattr(Trainer, "update", slow_update)
    monkeypatch.setattr(checkpoints, "save", noted_save)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now[0]))
    mt.train(pairs_file, out=tmp_path, **TINY | {"steps": 8})
    assert saves == [0, 3, 6, 8]


def test_training_goes_on_when_nobody_reads_its_progress(paused, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    with monkeypatch.context() as patched:
        patched.setattr("sys.stderr", SimpleNamespace(write=closed, flush=closed, isatty=bool))
        mt.train(resume=paused, device="cpu")
    assert saved_step(paused) == 6


@posix
def test_under_nohup_a_hang_up_stops_nothing(paused, monkeypatch):
    monkeypatch.setattr(RunFolder, "cut_log", lambda *_: signal.raise_signal(signal.SIGHUP))
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert len(resume(paused).log) == 6
    finally:
        signal.signal(signal.SIGHUP, previous)
