"""Choosing the task, for a new run and for a stored one, so that training need not know it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from minitransformer.autograd import dispatch
from minitransformer.backend import choose_device
from minitransformer.config import Config
from minitransformer.config_rules import TEXT, checked
from minitransformer.data import ReadOptions, load_corpus
from minitransformer.data.plain_text import is_named_text, read_text
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError, unknown
from minitransformer.files import expanded
from minitransformer.pretrained.hub import is_pretrained
from minitransformer.pretrained.loading import Checkpoint
from minitransformer.runs import RunFolder
from minitransformer.runs.custom_parts import trained_with
from minitransformer.runs.weights import load_model
from minitransformer.tasks import Task
from minitransformer.tasks.language import LanguageModel
from minitransformer.tasks.language import setup as language
from minitransformer.tasks.translation import Translator
from minitransformer.tasks.translation import setup as translation
from minitransformer.tasks.translation.prefixes import ENGLISH_TO_GERMAN


class Setup(Protocol):
    """All that `train` and `ablate` leave to a task. It is made from the data, or `again`."""

    name: str
    corpus: Any  # has a name, a description, notes, and the parts train and valid
    preset: str  # unless another is chosen
    defaults: dict[str, Any]  # settings that it changes in any preset
    open: Any  # makes what `load` returns, of a folder, a model and the threads
    prefix: str  # for each source of a translator
    held_out: str  # the validation data, as the run folder keeps it

    def digest(self) -> str: ...  # of the data, to notice when it changes
    def learn_tokenizer(self, config: Config) -> Any: ...
    def task(self, tokenizer: Any, config: Config, threads: int) -> Task: ...

    # Once `task` has been called:
    batches: Any  # has per_epoch
    settings: dict[str, Any]  # its own keys in config.json

    def notes(self, config: Config) -> list[str]: ...

    # For ablations:
    measures: tuple[str, ...]  # the keys of `score`

    def scoring(self, split: str, beam: int) -> dict[str, Any]: ...  # those that apply, checked
    def score(self, run: Any, split: str, beam: int) -> dict[str, float]: ...


SETUPS: dict[str, Any] = {setup.name: setup for setup in (translation.Setup, language.Setup)}


def task_for(data: Source, task: str | None) -> str:
    if task is not None and task not in SETUPS:
        raise unknown("task", task, SETUPS)
    return task or ("language" if is_named_text(data) else "translation")


def set_up(
    task: str | None, data: Source, valid: Source | None, options: ReadOptions, seed: int
) -> Setup:
    with suggesting_language(task, data, options):
        return SETUPS[task_for(data, task)](data, valid, options, seed)


@contextmanager
def suggesting_language(task: str | None, data: Source, options: ReadOptions) -> Iterator[None]:
    """With no task given, the error for a file that is text, but not pairs, suggests the other."""
    try:
        yield
    except InputError as error:
        if task or not _is_only_text(data, options):
            raise
        hint = "If it is plain text, for a language model, add --task language."
        raise InputError(f"{error} {hint}") from error


def _is_only_text(data: Source, options: ReadOptions) -> bool:
    if not isinstance(data, str | os.PathLike) or not os.path.isfile(expanded(data)):
        return False  # a pipe, for one, cannot be read again
    is_text = False
    with suppress(InputError):
        is_text = bool(read_text(data, options, []))
        load_corpus(data, options=options)
        return False
    return is_text


def load(
    path: str | os.PathLike[str],
    device: str = "auto",
    threads: int | None = None,
    prefix: str | None = None,
) -> Any:
    """The `Translator` or `LanguageModel` in the run folder `path`, or the pretrained "hf:NAME".

    `prefix` goes before each sentence of a translator. T5's asks for German by default.
    """
    chosen = choose_device(device)
    if is_pretrained(path):
        checkpoint = Checkpoint(str(path))
        require_translator(checkpoint.config, prefix)
        model, tokenizer = checkpoint.model().to(chosen.name).eval(), checkpoint.tokenizer
        if model.config.task == "language":
            return LanguageModel(model, tokenizer, threads=threads)
        trained = Translator(model, tokenizer, threads=threads, prefix=ENGLISH_TO_GERMAN)
    else:
        folder = RunFolder(path)
        model, record = load_model(folder).to(chosen.name).eval(), folder.read_record()
        require_translator(record.config, prefix)
        with dispatch.only(trained_with(record.custom_parts)):
            trained = SETUPS[record.config.task].open(folder, model, threads)
    if prefix is not None:
        trained.prefix = checked("prefix", prefix, TEXT)
    return trained


def config_of(path: str | os.PathLike[str]) -> Config:
    """Of what `load` would open, without its weights."""
    return (Checkpoint(str(path)) if is_pretrained(path) else RunFolder(path).read_record()).config


def require_translator(config: Config, prefix: str | None) -> None:
    if prefix is not None and config.task != "translation":
        raise InputError("--prefix is for translators, and this is a language model.")
