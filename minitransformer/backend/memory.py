"""The allocator's settings. Only a process that is ours may change them: a command, or a worker."""

import ctypes
import platform
import sys
from contextlib import suppress

# From glibc's malloc.h
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed arrays. Fresh memory from the system faults on each first touch."""
    # libc_ver may open Python's executable, which from the Microsoft Store is only an alias.
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)  # large arrays come from the heap too,
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)  # which does not shrink
        mallopt(M_TOP_PAD, 64 * 2**20)  # also keeps the heaps of threads, which are this large


def limit_memory(size: int = 2 * 2**30) -> None:
    """For a process that runs doubtful code. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # there is a lower limit already
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))
