"""The files of a run. Nothing is pickled, so opening a stranger's run runs none of their code."""

import json
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from minitransformer import files
from minitransformer.data import Vocabulary
from minitransformer.data.bpe import MAX_JSON_BYTES
from minitransformer.errors import InputError
from minitransformer.files import UNFINISHED, write_whole, writing
from minitransformer.runs.log import Row, read_rows, to_lines
from minitransformer.runs.record import FORMAT_VERSION, RunRecord

CONFIG, VOCABULARY, VALID = "config.json", "vocabulary.json", "valid.json"
MODEL, CHECKPOINT = "model.safetensors", "checkpoint.safetensors"
LOG, REPORT, LOCK = "log.jsonl", "report.html", ".lock"
NEW_VOCABULARY = "new-vocabulary.json"  # only while a run starts
BEFORE_THE_START = {LOCK, NEW_VOCABULARY, NEW_VOCABULARY + UNFINISHED, CONFIG + UNFINISHED}

MAX_CONFIG_BYTES = 1_000_000


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def has(self, name: str) -> bool:
        return os.path.isfile(self.path / name)

    # Starting

    def require_free(self, overwrite: bool) -> None:
        """Refuse a folder whose files a new run would destroy."""
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InputError(f"{self.path} is a file. --out needs a folder.")
        with writing(self.path):
            names = {entry.name for entry in self.path.glob("*")} - BEFORE_THE_START
        if names and not self._holds_a_run():
            raise InputError(
                f"{self.path} has files in it, and is not a run. Give --out a new or empty folder."
            )
        if names and not overwrite:
            raise InputError(
                f"{self.path} already holds a run. Go on with it by --resume {self.path}, "
                "replace it by --overwrite, or choose another --out."
            )

    def _holds_a_run(self) -> bool:
        if not self.has(CONFIG):
            return False
        with self.reading(CONFIG) as path, open(path, "rb") as file:
            return b'"minitransformer"' in file.read(MAX_CONFIG_BYTES)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only trainer in this folder. The system frees the lock if the process dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / LOCK)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                raise InputError(
                    f"Another process is training in {self.path}. Stop it, or choose another --out."
                ) from None
            except NotImplementedError:
                warnings.warn(f"{self.path} cannot be locked. Train only once there.", stacklevel=1)
        try:
            yield
        finally:
            lock.release()

    def start(self, record: RunRecord, vocabulary: Vocabulary | None = None) -> None:
        """Clear away an earlier run's files, and only those. From here on the run can resume.

        The vocabulary is written first, since the record is not enough to learn the same again.
        """
        if vocabulary is not None:
            self.write(NEW_VOCABULARY, vocabulary.to_json())
        with writing(self.path):
            for name in (CHECKPOINT, MODEL, LOG, REPORT, VOCABULARY, VALID):
                (self.path / name).unlink(missing_ok=True)
        self.write(CONFIG, record.to_json())
        self.finish_starting()

    def finish_starting(self) -> None:
        """Put the vocabulary in its place, if a kill came just before that."""
        if self.has(NEW_VOCABULARY) and not self.has(VOCABULARY):
            with writing(self.path / VOCABULARY):
                os.replace(self.path / NEW_VOCABULARY, self.path / VOCABULARY)

    # Writing

    def write(self, name: str, content: bytes | str) -> None:
        write_whole(self.path / name, content)

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray], **notes: str) -> None:
        files.write_arrays(self.path / name, arrays, **notes)

    def append_to_log(self, rows: Sequence[Row]) -> None:
        with writing(self.path / LOG), open(self.path / LOG, "ab") as file:
            file.write(to_lines(rows))

    def sync_log(self) -> None:
        """Before a save, so that after a power cut the log is not behind the checkpoint."""
        with writing(self.path / LOG), open(self.path / LOG, "ab") as file:
            os.fsync(file.fileno())

    def cut_log(self, step: int) -> None:
        """Drop what was logged after the save at `step`, since those steps will run again."""
        rows = self.read_log(last_step=step)
        if len(rows) < step:
            warnings.warn(
                f"{self.path / LOG} has lost {step - len(rows):,} of its {step:,} rows. Training "
                "goes on as before, but the curves will have a gap.",
                stacklevel=1,
            )
        self.write(LOG, to_lines(rows))

    # Reading

    def read_record(self) -> RunRecord:
        if not os.path.isdir(self.path):
            raise InputError(f"There is no run folder {self.path}. `train --out` makes one.")
        if not self.has(CONFIG):
            raise InputError(
                f"{self.path} is not a run folder: it has no {CONFIG} that can be read."
            )
        with self.reading(CONFIG, MAX_CONFIG_BYTES) as path:
            stored = json.loads(path.read_bytes())
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if not isinstance(version, int) or version < 1:
            raise InputError(f"{path} is not from minitransformer: it has no format_version.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this version reads up to {FORMAT_VERSION}. "
                "Install a newer minitransformer."
            )
        with self.reading(CONFIG):
            return RunRecord.from_fields(stored)

    def read_vocabulary(self) -> Vocabulary:
        name = (
            NEW_VOCABULARY if self.has(NEW_VOCABULARY) and not self.has(VOCABULARY) else VOCABULARY
        )
        with self.reading(name, MAX_JSON_BYTES) as path:
            text = path.read_text(encoding="utf-8-sig")
        try:
            vocabulary = Vocabulary.from_json(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if len(vocabulary) != (size := self.read_record().config.vocab_size):
            raise InputError(
                f"{path} has {len(vocabulary)} tokens, but the model has {size}. "
                "It belongs to another run."
            )
        return vocabulary

    def read_header(self, name: str) -> tuple[dict[str, int], dict[str, str]]:
        with self.reading(name) as path:
            return files.read_header(path)

    def read_arrays(
        self, name: str, most: float = math.inf
    ) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        with self.reading(name) as path:
            return files.read_arrays(path, most)

    def read_log(self, last_step: float = math.inf) -> list[Row]:
        """The rows up to `last_step`. What follows them may be damaged, as after a power cut."""
        rows: list[Row] = []
        if self.has(LOG) and last_step > 0:
            with self.reading(LOG) as path, open(path, "rb") as file:
                for row in read_rows(file):
                    if row["step"] <= last_step:
                        rows.append(row)
                    if row["step"] >= last_step:
                        break
        return rows

    @contextmanager
    def reading(self, name: str, most_bytes: float = math.inf) -> Iterator[Path]:
        """Turn whatever goes wrong with one file into an error that names it."""
        path = self.path / name
        cure = _CURES.get(name, "Copy it again, or train anew").format(run=self.path)
        if not self.has(name):
            raise InputError(f"{path} is missing. {cure}.")
        try:
            if (size := path.stat().st_size) > most_bytes:
                raise ValueError(f"at {size:,} bytes, it is too large")
            yield path
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        except MemoryError:
            raise InputError(f"{path} does not fit in this computer's memory.") from None
        except _DAMAGE as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{path} is damaged: {cause}. {cure}.") from error


_DAMAGE = (ValueError, KeyError, TypeError, OverflowError, RecursionError)
_CURES = {
    **dict.fromkeys([MODEL, VALID], "Copy it again, or let train --resume {run} write it anew"),
    CHECKPOINT: "Resuming needs it, but translating does not. Copy it again, or train anew",
    LOG: "Copy it again, or delete it, which loses only the curves so far",
}
