"""What SLURM's variables make of `train`. SLURM and mpi4py are both mocked."""

import os
import sys
from types import SimpleNamespace

import pytest

from minitransformer.cli.main import main
from minitransformer.parallel.mpi import _join
from tests.helpers import SMALL_FLAGS


@pytest.fixture
def launch(monkeypatch):
    def start(variables, world=None, terminal=False):
        """`world` is how many ranks MPI sees. Without it, mpi4py is not installed."""
        for name in [name for name in os.environ if name.startswith(("SLURM", "PMI", "OMPI"))]:
            monkeypatch.delenv(name)
        for pair in variables.split():
            monkeypatch.setenv(*pair.split("="))
        mpi4py = SimpleNamespace(MPI=SimpleNamespace(COMM_WORLD=SimpleNamespace(size=world)))
        monkeypatch.setitem(sys.modules, "mpi4py", world and mpi4py)
        monkeypatch.setattr(os, "isatty", lambda _: terminal)

    return start


def train(pairs_file, out):
    return main(["train", str(pairs_file), "--out", str(out), "--steps=1", *SMALL_FLAGS])


@pytest.mark.parametrize(
    "variables, terminal",
    [
        ("SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", False),
        ("SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", True),
        ("SLURM_NTASKS=4 SLURM_PROCID=0", False),  # a batch script, with no srun
        ("SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0", True),  # typed into `srun -n 4 --pty bash`
        ("SLURM_STEP_NUM_TASKS=4 OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0", False),
    ],
)
def test_one_task_trains_without_mpi(launch, pairs_file, tmp_path, variables, terminal):
    launch(variables, terminal=terminal)
    assert train(pairs_file, tmp_path) == 0 and (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("plugin", ["", "PMIX_RANK=2"])
@pytest.mark.parametrize("world, cure", [(None, "mpi extra"), (1, "srun --mpi=pmix")])
def test_tasks_that_cannot_meet_are_refused(
    launch, pairs_file, tmp_path, capsys, plugin, world, cure
):
    launch(f"SLURM_STEP_NUM_TASKS=4 {plugin}", world)
    assert train(pairs_file, tmp_path / "run") == 2 and not (tmp_path / "run").exists()
    error = capsys.readouterr().err
    assert cure in error and "--ntasks=1" in error


@pytest.mark.parametrize(
    "variables",
    [
        "SLURM_STEP_NUM_TASKS=4",
        "PMIX_RANK=0",
        "SLURM_STEP_NUM_TASKS=1 PMI_SIZE=4",  # mpiexec inside a step
        "SLURM_STEP_NUM_TASKS=8 OMPI_COMM_WORLD_SIZE=4",
    ],
)
def test_tasks_that_can_meet_become_ranks(launch, variables):
    launch(variables, world=4)
    assert _join().size == 4
