"""Faults planted in the kernels' source: each must be caught, and its kernel left out."""

import threading
import time

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import cuda, ops, optim
from minitransformer.cuda.choice import fault_of
from minitransformer.cuda.self_checks import CHECKS
from minitransformer.optim.flat import check_flat_adam
from tests.gpu.stand_in import device, installed

ALL_CHECKS = {**CHECKS, "Adam": check_flat_adam}
slow = pytest.mark.slow


def fault(name, check, right, wrong, marks=slow):
    return pytest.param(check, right, wrong, id=name, marks=marks)


FAULTS = [
    fault("does not compile", "LayerNorm", "float mean =", "mean =", marks=()),
    fault("no path through the mean", "LayerNorm", "dx_hat - through_mean", "dx_hat", marks=()),
    fault("no barrier before the totals", "LayerNorm", "bias;\n    __syncthreads();", "bias;"),
    fault("totals that start at random", "LayerNorm", "dgain[j] = dbias[j] = 0", "dgain[j] = 0"),
    fault("one block's sum only", "LayerNorm", "atomicAdd(dgain + j, gain)", "dgain[j] = gain"),
    fault("turns forwards going back", "Rotary", "direction * angle[0]", "angle[0]"),
    fault("heads taken for positions", "Rotary", "i / K / H % T", "i / K % T"),
    fault("no eps", "LayerNorm", "/ D + eps", "/ D"),
    fault(
        "a shuffle too few",
        "LayerNorm",
        "apart > 0; apart /= 2) x +=",
        "apart > 1; apart /= 2) x +=",
    ),
    fault(
        "only the first 32 columns", "LayerNorm", "j < D; j += WARP) sum", "j < 32; j += WARP) sum"
    ),
    fault("a write past the end", "ResidualDropout", "if (i < n) y", "if (i <= n) y", marks=()),
    fault("no warp barrier", "Attention", "__syncwarp();  //", "//", marks=()),
    fault("no warp barrier going back", "Attention", "__syncwarp();\n", "\n"),
    fault("a shuffle in half a warp", "Attention", "(allowed[s * mask_s])", "(lane() < 16)"),
    fault("no floor for an empty row", "Attention", "fmaxf(warp_sum(sum), 1)", "warp_sum(sum)"),
    fault("one mask for all heads", "Attention", " + at.h * mask_h", ""),
    fault("no scale going back", "Attention", "scale * weight[s]", "weight[s]"),
    fault("no barrier before reading", "CrossEntropy", "__syncthreads();  // all", "//"),
    fault("no barrier after reading", "CrossEntropy", "__syncthreads();  // and", "//"),
    fault("padding has a gradient", "CrossEntropy", "counted ? expf", "true ? expf"),
    fault("no smoothing", "LinearCrossEntropy", "smoothing / V + ", ""),
    fault("overwrites", "Embedding", "atomicAdd(total + j, dy", "total[j] = (dy"),
    fault("keeps what it should drop", "dropout mask", "bits >= threshold", "bits < threshold"),
    fault("decays the biases", "Adam", "i < decayed", "i < n"),
    fault("always clips", "Adam", "clip > 0 && norm > clip", "clip > 0"),
    fault("never stops", "Adam", " || *stopped", ""),
    fault(
        "starts again",
        "Adam",
        "if (!isfinite(measures[0] + norm)) *stopped = true",
        "*stopped = !isfinite(measures[0] + norm)",
    ),
]


@pytest.mark.parametrize(("check", "right", "wrong"), FAULTS)
def test_a_planted_fault_is_caught(compiler, plant, check, right, wrong):
    xp = plant(right, wrong)
    with pytest.warns(UserWarning, match=f"kernel for {check} is left out"):
        found = fault_of(check, ALL_CHECKS[check], xp)
    causes = ["CompileException"] if wrong == "mean =" else ["MismatchError", "KernelFault"]
    assert any(cause in found for cause in causes), found


@pytest.mark.parametrize("name", ALL_CHECKS)
def test_the_kernels_as_they_are_pass(kernels, name):
    assert fault_of(name, ALL_CHECKS[name], kernels) is None


def test_a_faulty_kernel_leaves_the_others_in_use(compiler, plant):
    x = plant("dx_hat - through_mean", "dx_hat").ones(3, np.float32)
    with pytest.warns(UserWarning, match="gradient of input 0 is off by") as caught:
        for _ in range(2):
            assert cuda.fused_for(ops.LayerNorm, [x, x, x], {}) is ops.LayerNorm
    assert len(caught) == 1
    assert cuda.fused_for(ops.ResidualDropout, [x, x], {"keep": x}) is not ops.ResidualDropout


def test_threads_wait_for_one_check(stand_in):
    runs, verdicts = [], []

    def check(xp):
        runs.append(xp)
        time.sleep(0.05)  # the other threads arrive meanwhile
        raise ValueError("wrong")

    def ask():
        verdicts.append(fault_of("a slow kernel", check, stand_in))

    threads = [threading.Thread(target=ask) for _ in range(4)]
    with pytest.warns(UserWarning, match="left out"):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(runs) == 1 and len(verdicts) == 4 and all(verdicts)


@pytest.mark.filterwarnings("ignore:Lazy was never used")
def test_a_check_sees_no_override_and_no_tf32_and_draws_no_seed(compiler):
    class Lazy(optim.Adam):
        def update(self, weight, grad, state):
            return weight

    def first_draw_after(check_first):
        with mt.seeded(3):
            if check_first:
                assert not any(fault_of(name, check, xp) for name, check in ALL_CHECKS.items())
            return cuda.dropout_mask(xp.ones(50, np.float32), 0.5).tolist()

    with installed(fresh=True) as xp, mt.override(optim.Adam, Lazy):
        device.compute_capability, device.compute_type = "90", 7
        assert first_draw_after(True) == first_draw_after(False)
        assert device.compute_type == 7


def test_a_full_gpu_is_not_held_against_a_kernel(compiler):
    with installed(fresh=True) as xp:
        device.largest_array = 100
        with pytest.raises(MemoryError):
            fault_of("LayerNorm", CHECKS["LayerNorm"], xp)
        device.reset()
        assert fault_of("LayerNorm", CHECKS["LayerNorm"], xp) is None
