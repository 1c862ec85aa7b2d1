"""Writing a file so that a crash leaves the old one or the new one whole; and files of arrays."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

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


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], **notes: str) -> None:
    import safetensors.numpy

    # safetensors stores an array's memory as it lies, so a transposed view must be laid out.
    in_order = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    write_whole(path, safetensors.numpy.save(in_order, metadata=notes or None))


def read_header(path: Path) -> tuple[dict[str, int], dict[str, str]]:
    """The size of each array of a safetensors file, and its notes. No array is read."""
    with _opened(path) as file:
        names, sizes = file.keys(), {}
        for key in names:
            array = file.get_slice(key)
            if not re.fullmatch(r"[FIU](16|32|64)|[IU]8|BOOL", array.get_dtype()):
                raise ValueError(f"{key} is {array.get_dtype()}, which NumPy lacks")
            sizes[key] = math.prod(array.get_shape())
        return sizes, file.metadata() or {}


def read_arrays(path: Path, most: float = math.inf) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays of a safetensors file, unless they hold over `most` numbers, and its notes."""
    if (stored := sum(read_header(path)[0].values())) > most:
        raise ValueError(f"it holds {stored:,} numbers, far more than the model has")
    with _opened(path) as file:
        names = file.keys()  # again, since a trainer may have saved meanwhile
        return {key: file.get_tensor(key) for key in names}, file.metadata() or {}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import safetensors

    try:
        with safetensors.safe_open(path, "np") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error
