"""Whether this machine is ready to train: its packages, its cores, its GPU and the kernels.

It imports nothing but NumPy at first, so that it can still report a package that is missing.
"""

import platform
import re
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from typing import Any, NamedTuple

import numpy as np

from minitransformer.autograd import grad
from minitransformer.backend import choose_device, seeded, to_host
from minitransformer.backend.cores import thread_count, usable_cores
from minitransformer.backend.devices import (
    NoGpuError,
    cuda_version,
    first_line,
    has_tf32,
    import_cupy,
    matmul_precision,
)
from minitransformer.config import Config
from minitransformer.cuda.choice import fault_of
from minitransformer.cuda.self_checks import CHECKS, require_close
from minitransformer.models import Transformer
from minitransformer.optim.flat import check_flat_adam
from minitransformer.version import __version__

PACKAGES = (
    "numpy",
    "matplotlib",
    "tqdm",
    "safetensors",
    "sacrebleu",
    "threadpoolctl",
    "platformdirs",
    "filelock",
    "jupytext",
    "babel",
    "pooch",
    "loky",
    "cloudpickle",
)


class Diagnosis(NamedTuple):
    subject: str
    text: str
    is_fault: bool = False


def examine(device: str = "auto", threads: int | None = None) -> Iterator[Diagnosis]:
    """One finding after another. Having no GPU is a fault only if `device` is "cuda"."""
    threads = thread_count(threads)
    yield Diagnosis("minitransformer", __version__)
    yield Diagnosis("Python", f"{platform.python_version()} on {platform.platform()}")
    for name in PACKAGES:
        yield _package(name)
    yield _tried("BLAS", _blas)
    yield Diagnosis("Threads", f"{threads}, on {usable_cores()} usable core(s)")
    yield _tried("Model on the CPU", lambda: _small_model("cpu"))
    if device != "cpu":
        yield from _gpu(required=device == "cuda")


def verdict(findings: list[Diagnosis]) -> str:
    if faults := [finding.subject for finding in findings if finding.is_fault]:
        return f"not ready: see {', '.join(faults)} above."
    on_gpu = any(finding.subject == "Model on the GPU" for finding in findings)
    return f"ready to train on the {'GPU' if on_gpu else 'CPU'}."


def _tried(subject: str, look: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(subject, look())
    except Exception as error:
        return Diagnosis(subject, f"{type(error).__name__}: {first_line(error)}", is_fault=True)


def _package(name: str) -> Diagnosis:
    found = _tried(name, lambda: str(getattr(import_module(name), "__version__", "installed")))
    cure = f". Run: pip install --force-reinstall {name}" if found.is_fault else ""
    return found._replace(text=found.text + cure)


def _blas() -> str:
    from threadpoolctl import threadpool_info

    loaded = [
        f"{library['internal_api']} {library['version']}, {library['num_threads']} thread(s)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    # Apple's Accelerate is not among those that threadpoolctl can see.
    return "; ".join(loaded) or np.show_config("dicts")["Build Dependencies"]["blas"]["name"]


def _gpu(required: bool) -> Iterator[Diagnosis]:
    names = {distribution.name or "" for distribution in metadata.distributions()}
    if len(wheels := sorted(n for n in names if re.fullmatch(r"cupy([-_]cuda\w+)?", n))) > 1:
        text = f"{' and '.join(wheels)} overwrite each other. Uninstall them all, and install one."
        yield Diagnosis("CuPy packages", text, is_fault=True)
    try:
        description = choose_device("cuda").description
    except NoGpuError as error:
        yield Diagnosis("GPU", f"none: {error.cause}. {error.cure}.", is_fault=required)
        return
    cupy = import_cupy()
    runtime, capability = cupy.cuda.runtime, cupy.cuda.Device().compute_capability
    (free, total), tf32 = runtime.memGetInfo(), "has" if has_tf32() else "has no"
    memory = f"{free / 2**30:.1f} of {total / 2**30:.1f} GiB free"
    yield Diagnosis("GPU", f"{description}, sm_{capability}, {memory}, {tf32} TF32")
    ours, drivers = map(cuda_version, (runtime.runtimeGetVersion(), runtime.driverGetVersion()))
    yield Diagnosis("CuPy", f"{cupy.__version__} for CUDA {ours}; the driver has CUDA {drivers}")
    for name, check in {**CHECKS, "Adam": check_flat_adam}.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the finding says the same
            fault = fault_of(name, check, cupy)
        text = f"{fault}, so the slower plain code will run" if fault else "matches the plain code"
        yield Diagnosis(f"Kernel for {name}", text, is_fault=bool(fault))
    yield _tried("Search on the GPU", lambda: _long_argmax(cupy))
    yield _tried("Model on the GPU", lambda: _small_model("cuda"))


def _long_argmax(cupy: Any) -> str:
    """Nothing else that we call has CuPy compile CUB's headers, which an install may lack."""
    rows = np.random.default_rng(0).standard_normal((3, 1000), np.float32)
    require_close("argmax", cupy.asarray(rows).argmax(axis=1), rows.argmax(axis=1))
    return "finds the likeliest tokens"


def _small_model(device: str) -> str:
    with matmul_precision(device, tf32=False):
        found = _loss_and_gradient(device, double=False)
    for what, ours, exact in zip(("loss", "gradient"), found, _loss_and_gradient(), strict=True):
        require_close(f"the {what}", ours, exact)
    return "its loss and gradient match float64"


def _loss_and_gradient(device: str = "cpu", double: bool = True) -> tuple[np.ndarray, np.ndarray]:
    sizes = {"vocab_size": 11, "width": 16, "heads": 2, "feed_forward": 24, "dropout": 0}
    with seeded(0):
        model = Transformer(Config(encoder_layers=1, decoder_layers=1).with_settings(sizes))
    model = (model.double() if double else model).to(device)
    loss = model.loss([[4, 5, 6, 2], [7, 2, 0, 0]], [[1, 8, 2, 0], [1, 9, 10, 2]], 0.1)
    gradients = grad(loss, model.parameters())
    return to_host(loss.data), np.concatenate([to_host(x) for x in gradients], axis=None)
