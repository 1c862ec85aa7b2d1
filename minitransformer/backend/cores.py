"""How many cores there are to use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from minitransformer.errors import InputError

MOST_DEFAULT_THREADS = 8  # more would cut the presets' batches into shards too small to pay


def thread_count(wanted: int | None = None) -> int:
    """`wanted`, or by default as many threads as this process has cores."""
    if wanted is None:
        return min(usable_cores(), MOST_DEFAULT_THREADS)
    if not isinstance(wanted, int) or wanted < 1:
        raise InputError(f"--threads must be a whole number from 1 up, not {wanted!r}.")
    return wanted


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its container's share if that is smaller."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min([cores, *(math.ceil(quota) for quota in _cpu_quotas(root))]))


def _cpu_quotas(root: Path) -> Iterator[float]:
    """Linux's limits, in cores, on this process's control group and on each group above it."""
    groups = root / "sys/fs/cgroup"
    own = next(
        (Path(word[4:]) for word in _words(root / "proc/self/cgroup") if word[:4] == "0::/"), Path()
    )
    limits = [_words(groups / group / "cpu.max") for group in (own, *own.parents)]
    limits.append(
        _words(groups / "cpu/cpu.cfs_quota_us") + _words(groups / "cpu/cpu.cfs_period_us")
    )
    for limit in limits:
        if len(limit) == 2 and all(word.isdigit() for word in limit):  # "max" and -1 mean none
            yield int(limit[0]) / int(limit[1])


def _words(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8").split()
    except OSError:
        return []
