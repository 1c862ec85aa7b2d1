"""Writing a file so that a crash leaves the old one or the new one whole; and files of arrays."""

import hashlib
import json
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
CHECKSUM = "sha256"  # a note in each file of arrays


class WriteError(InputError):
    """The disk is full, or the folder may not be written to."""


def expanded(path: str | os.PathLike[str]) -> str:
    """`~` is the home folder, as in a shell, unless something really has this name."""
    return os.fspath(path) if os.path.lexists(path) else os.path.expanduser(path)


def write_whole(path: Path, content: bytes | str) -> None:
    path = Path(expanded(path))
    draft = path.with_name(path.name + UNFINISHED)
    try:
        with writing(path):
            with open(draft, "wb") as file:
                file.write(content.encode("utf-8") if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            move(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)


def move(draft: Path, path: Path) -> None:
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
            f"Cannot write {path}: {error.strerror or error}. Check that the folder exists, may be "
            "written to, and has room."
        ) from error


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], **notes: str) -> None:
    import safetensors.numpy

    # safetensors stores an array's memory as it lies, so a transposed view must be laid out.
    in_order = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    content = safetensors.numpy.save(in_order)
    end = 8 + int.from_bytes(content[:8], "little")
    # It would shuffle the notes, so we add them: in order, equal weights give equal files.
    entries = json.loads(content[8:end])
    entries["__metadata__"] = notes | {CHECKSUM: checksum(in_order, notes)}
    header = json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    write_whole(
        path, b"".join([len(header).to_bytes(8, "little"), header, memoryview(content)[end:]])
    )


def read_header(path: Path) -> tuple[dict[str, int], dict[str, str]]:
    """The size of each array of a safetensors file, and its notes. No array is read."""
    with opened(path) as file:
        names, sizes = file.keys(), {}
        for key in names:
            array = file.get_slice(key)
            if not re.fullmatch(r"[FIU](16|32|64)|[IU]8|BOOL", array.get_dtype()):
                raise ValueError(f"{key} is {array.get_dtype()}, which NumPy lacks")
            sizes[key] = math.prod(array.get_shape())
        return sizes, file.metadata() or {}


def read_arrays(path: Path, most: float = math.inf) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays of a safetensors file, unless they hold over `most` numbers, and its notes."""
    sizes, _ = read_header(path)
    if (stored := sum(sizes.values())) > most:
        raise ValueError(f"it holds {stored:,} numbers, far more than the model has")
    with opened(path) as file:
        names, notes = file.keys(), file.metadata() or {}  # a trainer may have saved meanwhile
        arrays = {key: file.get_tensor(key) for key in names}
    if CHECKSUM in notes and notes.pop(CHECKSUM) != checksum(arrays, notes):
        raise ValueError("its checksum does not match, so it has changed since it was saved")
    return arrays, notes


def checksum(arrays: Mapping[str, np.ndarray], notes: Mapping[str, str]) -> str:
    names = sorted(arrays)
    layout = [(key, arrays[key].dtype.name, arrays[key].shape) for key in names]
    digest = hashlib.sha256(json.dumps([layout, sorted(notes.items())]).encode())
    for key in names:
        digest.update(arrays[key].astype(arrays[key].dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import safetensors

    try:
        with safetensors.safe_open(path, "np") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error
