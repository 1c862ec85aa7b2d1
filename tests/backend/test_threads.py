import os
import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import minitransformer as mt
from minitransformer.backend.cores import usable_cores
from minitransformer.parallel import Threads


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 16),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ({"proc/self/cgroup": "0::/jobs/7", "sys/fs/cgroup/jobs/cpu.max": "200000 100000"}, 2),
        (
            {
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "9",
            },
            16,
        ),
        (
            {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "4", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "9"},
            1,
        ),
    ],
)
def test_cores_respect_affinity_and_container_limits(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_threads_run_together_and_see_the_callers_modes():
    both, x = threading.Barrier(2, timeout=30), mt.Tensor([1.0], requires_grad=True)

    def job(number):
        both.wait()
        return number, (x * 2).requires_grad

    with Threads(2) as threads, mt.no_grad():
        assert threads.map(mt.nn.Linear(1, 1), job, [1, 2]) == [(1, False), (2, False)]


def test_blas_gets_its_threads_back():
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        with Threads(2):
            assert all(p["num_threads"] == 1 for p in threadpool_info() if p["user_api"] == "blas")
        assert threadpool_info() == before


def test_importing_loads_nothing_heavy_and_changes_nothing():
    code = (
        "import os, sys; before = dict(os.environ); import minitransformer; "
        "assert before == dict(os.environ); "
        "print({'matplotlib', 'cupy', 'sacrebleu', 'threadpoolctl', 'minitransformer.cli'} "
        "& set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
