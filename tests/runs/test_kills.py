"""A real process, killed at random moments. KILLS=50 makes this the long form of the test."""

import multiprocessing
import os
import random
import shutil
import time

import pytest

import minitransformer as mt
from minitransformer.cli.main import main
from tests.helpers import SMALL_FLAGS, same_weights, small
from tests.runs.damage import resume
from tests.runs.test_overwriting import which_run

STEPS = 16
SETTINGS = {"dropout": 0.2, "shards": 2, "average": 0.5}


@pytest.fixture(scope="module")
def unbroken(pairs_file, tmp_path_factory):
    return mt.train(
        pairs_file, out=tmp_path_factory.mktemp("run"), steps=STEPS, **small(**SETTINGS)
    )


@pytest.fixture(scope="module")
def processes():
    """Where it can be done, the imports are paid for once and not for each kill."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "filelock", "minitransformer.training"])
    return context


def progress_of(run):
    """How many steps are logged; -1 until the run has started."""
    if (run / "log.jsonl").exists():
        return (run / "log.jsonl").read_bytes().count(b"\n")
    return 0 if (run / "config.json").exists() else -1


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", 4))))
@pytest.mark.filterwarnings("ignore:.* is unfinished")
def test_a_killed_run_resumes_to_the_unbroken_runs_weights(
    pairs_file, unbroken, processes, tmp_path, seed
):
    run, rng = tmp_path / "run", random.Random(seed)
    flags = [*SMALL_FLAGS, *(f"--set={key}={value}" for key, value in SETTINGS.items())]
    # Saving at every step, so that most moments fall inside a save.
    words = ["train", pairs_file, "--out", run, "--steps", STEPS, "--save-every", 0, "--quiet"]
    process = processes.Process(target=main, args=([*map(str, words), "--threads=1", *flags],))
    process.start()
    wait_for = rng.randrange(STEPS) if seed else 0
    while progress_of(run) < wait_for:
        assert process.is_alive()
        time.sleep(0.01)
    time.sleep(rng.uniform(0, 0.03))
    process.kill()
    process.join()
    assert process.exitcode not in (0, 1)
    print(f"Killed at step {progress_of(run)}, leaving", *sorted(os.listdir(run)))

    if (run / "model.safetensors").exists():
        mt.load(run, "cpu")
    resumed = resume(run)
    assert same_weights(run, unbroken.path)
    assert [row["step"] for row in resumed.log] == list(range(1, STEPS + 1))
    assert [row["loss"] for row in resumed.log] == [row["loss"] for row in unbroken.log]


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", 4))))
def test_a_killed_overwrite_leaves_the_old_run_or_the_new_one(
    pairs_file, unbroken, finished, processes, tmp_path, seed
):
    old = shutil.copytree(finished, tmp_path / "old")
    (old / "report.html").write_text("of the old run")
    run = shutil.copytree(old, tmp_path / "run")
    flags = [*SMALL_FLAGS, *(f"--set={key}={value}" for key, value in SETTINGS.items())]
    words = ["train", pairs_file, "--out", run, "--steps", STEPS, "--save-every", 0, "--overwrite"]
    process = processes.Process(target=main, args=([*map(str, words), "--threads=1", *flags],))
    before = run.stat().st_mtime_ns
    process.start()
    while run.stat().st_mtime_ns == before:  # until it first changes the folder
        assert process.is_alive()
        time.sleep(0.001)
    time.sleep(random.Random(seed).uniform(0, 0.15))
    process.kill()
    process.join()
    print("Left", *sorted(os.listdir(run)), "as the", which_run(run, old, unbroken.path), "run")
