"""Choosing a device, and saying exactly why a GPU cannot be used."""

import sys

import numpy as np
import pytest

from minitransformer import InputError
from minitransformer.backend import choose_device, device_of, on_device_of, to_device, to_host
from minitransformer.backend.devices import matmul_precision, when_out_of_memory
from minitransformer.cli.main import main
from tests.gpu.helpers import has_real_gpu
from tests.gpu.stand_in import device, installed


@pytest.fixture
def cupy():
    with installed(fresh=True) as module:
        yield module


def assert_no_gpu(cause, cure):
    chosen = choose_device("auto")
    assert chosen.name == "cpu" and cause in chosen.description
    with pytest.raises(InputError) as caught:
        choose_device("cuda")
    assert all(text in str(caught.value) for text in (cause, cure, "--device cpu"))


def test_auto_takes_a_gpu_that_works_and_names_it(cupy):
    assert choose_device("auto").description == "cuda (a stand-in on the CPU)"
    assert choose_device("cpu").name == "cpu"
    with pytest.raises(InputError, match="Unknown device 'gpu'"):
        choose_device("gpu")


def test_without_cupy(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_no_gpu("CuPy is not installed", 'pip install "cupy-cuda12x[ctk]"')
    assert main(["train", "copy", "--device", "cuda", "--out", str(tmp_path / "run")]) == 2
    assert "CuPy is not installed" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("error", ["ImportError", "ValueError"])
def test_with_a_cupy_that_does_not_load(monkeypatch, tmp_path, error):
    (tmp_path / "cupy.py").write_text(f"raise {error}('\\n=====\\nlibcudart.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    assert_no_gpu("CuPy does not load (libcudart.so is missing)", "pip install")


@pytest.mark.parametrize(
    ("driver", "error", "cause", "cure"),
    [
        (0, "cudaErrorInsufficientDriver: ...", "no NVIDIA driver was found", "GPU runtime"),
        (12040, "cudaErrorInsufficientDriver: ...", "CUDA 12.4, which is too old", "cuda12x"),
        (13000, "cudaErrorNoDevice: ...", "sees no GPU", "CUDA_VISIBLE_DEVICES"),
        (13000, "cudaErrorMemoryAllocation: ...", "memory is full", "other programs"),
        (13000, 'Failure finding "libcublasLt.so.13"', "libcublasLt.so.13", "[ctk]"),
    ],
)
def test_with_a_gpu_that_does_not_work(cupy, driver, error, cause, cure):
    def fail(*arguments, **options):
        raise RuntimeError(error)

    cupy.ones, cupy.cuda.runtime.driverGetVersion = fail, lambda: driver
    assert_no_gpu(cause, cure)


def test_the_real_cupy_on_a_machine_without_a_driver():
    real = pytest.importorskip("cupy", reason="needs CuPy's wheel")
    if has_real_gpu() or real.cuda.runtime.driverGetVersion():
        pytest.skip("this machine has an NVIDIA driver")
    assert_no_gpu("no NVIDIA driver was found", "Install the driver")


def test_arrays_move_only_when_they_have_to(cupy):
    host = np.arange(3.0)
    x = to_device(host, "cuda")
    assert (device_of(host), device_of(x)) == ("cpu", "cuda")
    assert to_device(x, "cuda") is x and on_device_of(x, x) is x and to_device(host, "cpu") is host
    assert device_of(on_device_of(x, host)) == "cuda" and device_of(on_device_of(host, x)) == "cpu"
    assert to_host(x).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("capability", "rounds"), [("75", False), ("90", True), ("120", True)])
def test_tf32_lasts_for_its_block_on_a_gpu_that_has_it(cupy, capability, rounds):
    def is_rounded():
        x = cupy.asarray([[1 + 2**-15]], np.float32)
        return (x @ x).item() == 1

    device.compute_capability = capability
    with matmul_precision("cuda", tf32=True):
        with matmul_precision("cuda", tf32=False):
            assert not is_rounded()
        assert is_rounded() == rounds
    with matmul_precision("cpu", tf32=True):
        assert not is_rounded()


def test_only_a_full_gpu_gets_the_advice(cupy):
    device.largest_array = 100
    advice = "The GPU ran out of memory. Lower it."
    with pytest.raises(InputError, match=advice), when_out_of_memory("Lower it."):
        cupy.zeros(100)
    with pytest.raises(InputError, match=advice), when_out_of_memory("Lower it."):
        raise RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")
    with pytest.raises(MemoryError, match="^the host's$"), when_out_of_memory("Lower it."):
        raise MemoryError("the host's")
