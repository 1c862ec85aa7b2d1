"""The files of a run. Nothing is pickled, so opening a stranger's run runs none of their code."""

import hashlib
import json
import math
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from minitransformer import files
from minitransformer.data import Vocabulary
from minitransformer.data.bpe import MAX_JSON_BYTES
from minitransformer.data.verbatim import Characters, VerbatimVocabulary
from minitransformer.errors import InputError
from minitransformer.files import UNFINISHED, write_whole, writing
from minitransformer.pretrained.tokenizer import PretrainedTokenizer
from minitransformer.runs.lock import holding
from minitransformer.runs.log import Row, read_rows, to_lines
from minitransformer.runs.record import FORMAT_VERSION, RunRecord

CONFIG, VOCABULARY, VALID = "config.json", "vocabulary.json", "valid.json"
MODEL, CHECKPOINT = "model.safetensors", "checkpoint.safetensors"
LOG, REPORT, LOCK = "log.jsonl", "report.html", ".lock"
NEW_VOCABULARY = "new-vocabulary.json"  # only while a run starts
# A run that replaces another grows in DRAFT. Once it has saved, one rename makes that NEXT, whose
# files count in place of the folder's own. Then they are moved up.
NEXT, DRAFT = "overwrite.saved", "overwrite" + UNFINISHED
BEFORE_THE_START = {NEW_VOCABULARY, NEW_VOCABULARY + UNFINISHED, CONFIG + UNFINISHED}
LEFT_BY_WINDOWS = {"Thumbs.db", "desktop.ini"}

MAX_CONFIG_BYTES = 1_000_000

TOKENIZERS: dict[tuple[str, str], Any] = {  # by a config's task and tokenizer
    ("translation", "bpe"): Vocabulary,
    ("language", "bpe"): VerbatimVocabulary,
    ("language", "characters"): Characters,
}


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(files.expanded(path))
        self.is_draft = False  # whether the files are those of a replacement that has yet to save

    def file(self, name: str) -> Path:
        if self.is_draft:
            return self.path / DRAFT / name
        waiting = self.path / NEXT / name
        return waiting if os.path.isfile(waiting) else self.path / name

    def has(self, name: str) -> bool:
        return os.path.isfile(self.file(name))

    def names(self) -> set[str]:
        """What is in the folder, apart from hidden files such as the lock and .DS_Store."""
        with writing(self.path):
            names = {entry.name for entry in self.path.glob("*") if entry.name[0] != "."}
        return names - LEFT_BY_WINDOWS

    # Starting

    def require_free(self, overwrite: bool) -> None:
        """Refuse a folder whose files a new run would destroy."""
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise InputError(f"{self.path} is a file. --out needs a folder.")
        names = self.names() - BEFORE_THE_START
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
        """By keys that only our config.json has together. So a damaged run can be replaced."""
        if not self.has(CONFIG):
            return False
        with self.reading(CONFIG) as path, open(path, "rb") as file:
            text = file.read(MAX_CONFIG_BYTES)
        return all(b'"%b":' % key in text for key in (b"minitransformer", b"data_digest"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer in this folder, and first finish what a kill has cut short."""
        with holding(self.path / LOCK):
            self._move_up()
            try:
                yield
            finally:
                self.is_draft = False
                shutil.rmtree(self.path / DRAFT, ignore_errors=True)

    def start(self, record: RunRecord, vocabulary: Vocabulary | Characters) -> None:
        """From here on the run can resume; or, if it replaces another, from its `commit` on.

        The vocabulary is written first, since the record is not enough to learn the same again.
        """
        if self.has(CONFIG):
            self.is_draft = True
            shutil.rmtree(self.path / DRAFT, ignore_errors=True)
            with writing(self.path):
                (self.path / DRAFT).mkdir()
        self.write(NEW_VOCABULARY, vocabulary.to_json())
        self.write(CONFIG, record.to_json())
        self.finish_starting()

    def finish_starting(self) -> None:
        """Put the vocabulary in its place, if a kill came just before that."""
        if self.has(NEW_VOCABULARY) and not self.has(VOCABULARY):
            with writing(self.file(VOCABULARY)):
                files.move(self.file(NEW_VOCABULARY), self.file(VOCABULARY))

    def commit(self) -> None:
        """Let a replacement, which now has all its files, take the earlier run's place."""
        if self.is_draft:
            self.sync_log()  # even an empty log must hide the earlier run's
            with writing(self.path):
                files.move(self.path / DRAFT, self.path / NEXT)
            self.is_draft = False
            self._move_up()

    def _move_up(self) -> None:
        if os.path.isdir(self.path / NEXT) and self._holds_a_run():
            with writing(self.path):
                (self.path / REPORT).unlink(missing_ok=True)
                for name in (CHECKPOINT, MODEL, LOG, VOCABULARY, VALID, CONFIG):
                    if self.file(name) != self.path / name:
                        files.move(self.file(name), self.path / name)
                shutil.rmtree(self.path / NEXT)

    # Writing

    def write(self, name: str, content: bytes | str) -> None:
        write_whole(self.file(name), content)

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray], **notes: str) -> None:
        files.write_arrays(self.file(name), arrays, **notes)

    def append_to_log(self, rows: Sequence[Row]) -> None:
        with writing(self.file(LOG)), open(self.file(LOG), "ab") as file:
            file.write(to_lines(rows))

    def sync_log(self) -> None:
        """Before a save, so that after a power cut the log is not behind the checkpoint."""
        with writing(self.file(LOG)), open(self.file(LOG), "ab") as file:
            os.fsync(file.fileno())

    def cut_log(self, step: int) -> None:
        """Drop what was logged after the save at `step`, since those steps will run again."""
        rows = self.read_log(last_step=step)
        if len(rows) < step:
            warnings.warn(
                f"{self.file(LOG)} has lost {step - len(rows):,} of its {step:,} rows. Training "
                "goes on as before, but the curves will have a gap.",
                stacklevel=1,
            )
        self.write(LOG, to_lines(rows))

    # Reading

    def read_record(self) -> RunRecord:
        if not os.path.isdir(self.path):
            raise InputError(
                f"There is no run folder {self.path}. `train --out` makes one, and the name of a "
                "pretrained model starts with hf:."
            )
        if not self.has(CONFIG):
            raise InputError(
                f"{self.path} is not a run folder: it has no {CONFIG} that can be read."
            )
        with self.reading(CONFIG, MAX_CONFIG_BYTES) as path:
            stored = json.loads(path.read_bytes())
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if not isinstance(version, int) or version < 1:
            raise InputError(
                f"{path} is not from minitransformer: it has no format_version. For a pretrained "
                f"model, write hf:{self.path}."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this version reads up to {FORMAT_VERSION}. "
                "Install a newer minitransformer."
            )
        with self.reading(CONFIG):
            return RunRecord.from_fields(stored)

    def read_vocabulary(self) -> Any:
        name = (
            NEW_VOCABULARY if self.has(NEW_VOCABULARY) and not self.has(VOCABULARY) else VOCABULARY
        )
        record = self.read_record()
        config, most = record.config, MAX_JSON_BYTES * (10 if record.is_pretrained else 1)
        with self.reading(name, most) as path:
            text = path.read_text(encoding="utf-8-sig")
        kind = TOKENIZERS[config.task, config.tokenizer]
        try:
            vocabulary = (PretrainedTokenizer if record.is_pretrained else kind).from_json(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if len(vocabulary) != config.vocab_size:
            raise InputError(
                f"{path} has {len(vocabulary)} tokens, but the model has {config.vocab_size}. "
                "It belongs to another run."
            )
        return vocabulary

    def vocabulary_digest(self) -> str:
        return hashlib.sha256(self.read_vocabulary().to_json().encode("utf-8")).hexdigest()[:12]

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
        path = self.file(name)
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
    CHECKPOINT: "Resuming needs it, but using the model does not. Copy it again, or train anew",
    LOG: "Copy it again, or delete it, which loses only the curves so far",
}
