"""Writing a file so that a crash leaves the old one or the new one, and never a part of either."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minitransformer.errors import InputError

UNFINISHED = ".unfinished"


class WriteError(InputError):
    """The disk is full, or the folder may not be written to."""


def write_whole(path: Path, content: bytes | str) -> None:
    draft = path.with_name(path.name + UNFINISHED)
    try:
        with writing(path):
            with open(draft, "wb") as file:
                file.write(content.encode("utf-8") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, is reading `path`."""
    for _ in range(20):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(0.1)
    os.replace(draft, path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Nothing that was saved before has "
            "been touched. Check that the folder exists, may be written to, and has room."
        ) from error
