"""One trainer to a folder. The system frees the lock if the process dies."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from minitransformer.errors import InputError, warn
from minitransformer.files import writing


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        with writing(lock.parent):
            lock.parent.mkdir(parents=True, exist_ok=True)
            try:
                _require_locks(lock.parent)
                held.enter_context(FileLock(lock, timeout=0))
            except Timeout:
                raise InputError(
                    f"Another process is training in {lock.parent}, and holds {lock}. Stop it, or "
                    "choose another --out."
                ) from None
            except NotImplementedError:
                warn(f"{lock} cannot be locked on this file system. Run only one trainer there.")
        yield


def _require_locks(folder: Path) -> None:
    """Some clusters have none. There filelock fails, or takes a killed run's file for a lock."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as nobody_elses:
            try:
                fcntl.flock(nobody_elses.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                raise NotImplementedError from error
