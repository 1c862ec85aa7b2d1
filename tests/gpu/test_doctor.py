import re
import sys
from configparser import ConfigParser
from pathlib import Path
from types import SimpleNamespace

from minitransformer import doctor as machine
from minitransformer import ops
from minitransformer.cli.main import main


def run_doctor(capsys, *options):
    status = main(["doctor", *options])
    *lines, last = capsys.readouterr().out.splitlines()
    return status, dict(re.split(r" {2,}", line, maxsplit=1) for line in lines), last


def test_without_a_gpu_it_says_why_and_is_ready_unless_one_was_asked_for(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    status, found, last = run_doctor(capsys, "--threads", "3")
    assert (status, last) == (0, "ready to train on the CPU.")
    assert found["GPU"].startswith("none: CuPy is not installed") and "pip install" in found["GPU"]
    assert found["Threads"].startswith("3,") and found["BLAS"] and found["numpy"][0].isdigit()
    status, found, last = run_doctor(capsys, "--device", "cuda")
    assert (status, last) == (1, "not ready: see GPU above.")


def test_with_a_gpu_it_checks_each_kernel(kernels, capsys):
    status, found, last = run_doctor(capsys)
    assert (status, last) == (0, "ready to train on the GPU.")
    checked = [text for subject, text in found.items() if subject.startswith("Kernel")]
    assert checked == ["matches the plain code"] * 9 and "GiB free" in found["GPU"]
    assert found["Search on the GPU"] == "finds the likeliest tokens"


def test_a_faulty_kernel_is_named(compiler, plant, capsys):
    plant("dx_hat - through_mean", "dx_hat")
    status, found, last = run_doctor(capsys)
    assert (status, last) == (1, "not ready: see Kernel for LayerNorm above.")
    assert "gradient of input 0 is off" in found["Kernel for LayerNorm"]


def test_wrong_numbers_from_the_gpu_are_a_fault(compiler, stand_in, monkeypatch, capsys):
    def relu(self, x):
        self.y = x.clip(0, 1 if isinstance(x, stand_in.ndarray) else 1e9)
        return self.y

    monkeypatch.setattr(ops.ReLU, "forward", relu)
    assert run_doctor(capsys)[2] == "not ready: see Model on the GPU above."


def test_a_missing_package_and_two_cupys_are_named(monkeypatch, capsys):
    wheels = [SimpleNamespace(name=name) for name in ("cupy-cuda12x", "cupy-cuda13x", "cupyx")]
    monkeypatch.setattr(machine.metadata, "distributions", lambda: wheels)
    for name in ("tqdm", "cupy"):
        monkeypatch.setitem(sys.modules, name, None)
    status, found, last = run_doctor(capsys)
    assert (status, last) == (1, "not ready: see tqdm, CuPy packages above.")
    assert "pip install --force-reinstall tqdm" in found["tqdm"]


def test_it_looks_for_every_dependency():
    setup = ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg", encoding="utf-8")
    required = re.findall(r"^\w+", setup["options"]["install_requires"], re.MULTILINE)
    assert sorted(required) == sorted(machine.PACKAGES)
