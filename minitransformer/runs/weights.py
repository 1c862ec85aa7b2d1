"""Loading stored weights, so that a damaged run can neither take all the memory nor mislead."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from minitransformer.autograd.modes import setting
from minitransformer.backend import seeded
from minitransformer.errors import InputError, warn
from minitransformer.files import checksum
from minitransformer.models import build_model
from minitransformer.models.size import parameter_count
from minitransformer.models.variants import as_stored
from minitransformer.nn import Module
from minitransformer.nn.initial import shapes_only
from minitransformer.nn.lora import add_adapters, merged_weights
from minitransformer.nn.state import size_of
from minitransformer.pretrained.hub import is_pretrained
from minitransformer.pretrained.loading import Checkpoint, outline
from minitransformer.progress import NOTES
from minitransformer.runs.custom_parts import require_parts
from minitransformer.runs.folder import CHECKPOINT, CONFIG, MODEL, VOCABULARY, RunFolder
from minitransformer.runs.record import RunRecord

SLACK = 50_000_000  # numbers; users' own parts may be smaller or larger than those they replace

Arrays = Mapping[str, np.ndarray]

_being_opened: ContextVar[Any] = ContextVar("being_opened", default=())  # runs that await a base


def load_model(folder: RunFolder) -> Module:
    record = folder.read_record()
    require_parts(folder.path, record.custom_parts, resuming=False)
    require_enough_stored(folder, MODEL, record)
    if record.base and record.base.lora:
        model = starting_model(record, base_weights(folder, record))
    else:
        with folder.reading(CONFIG if record.is_pretrained else MODEL):
            model = model_for(record)
    weights, notes = folder.read_arrays(MODEL, most=size_of(model) + SLACK)
    if "vocabulary" in notes and notes["vocabulary"] != folder.vocabulary_digest():
        raise InputError(
            f"{folder.file(MODEL)} was not trained with this {VOCABULARY}. One of them is damaged, "
            "or from another run."
        )
    with folder.reading(MODEL):
        load_weights(model, weights)
    if (step := _saved_step(folder, notes)) is not None and step < record.steps:
        note = (
            f"{folder.path} is unfinished: its model is from step {step:,} of {record.steps:,}. "
            "`minitransformer train --resume` goes on with it."
        )
        if step:  # it may have been paused on purpose
            print(note, file=NOTES)
        else:
            warn(f"{note} Until then it is untrained, and what it writes is nonsense.")
    return model


def model_for(record: RunRecord) -> Any:
    """The run's model, without adapters. A pretrained family's has no weights yet."""
    if record.base and record.base.settings is not None:
        return outline(record.base.settings, record.config.dropout)
    with rebuilding(record):
        return build_model(record.config)


def starting_model(record: RunRecord, weights: Arrays) -> Any:
    """The model of a fine-tuned run before its first step, given the weights of its base."""
    with setting(shapes_only, True):
        model = model_for(record)._adopt(weights)
    with seeded(record.seed):
        return add_adapters(model, record.base.lora) if record.base and record.base.lora else model


def base_weights(folder: RunFolder, record: RunRecord) -> Arrays:
    """Those that the run started from, and no others."""
    base: Any = record.base
    try:
        if folder.path.resolve() in _being_opened.get():
            raise InputError("It has itself been trained from this run.")
        if is_pretrained(base.name):
            checkpoint = Checkpoint(base.name, base.revision)
            weights, revision = checkpoint.weights(), checkpoint.repository.revision()
        else:
            with setting(_being_opened, {*_being_opened.get(), folder.path.resolve()}):
                weights, revision = weights_of_run(RunFolder(base.name))
    except InputError as error:
        raise type(error)(
            f"{folder.path} needs its base, {base.name}. {error} If that has moved, change its "
            f"name in {folder.file(CONFIG)}."
        ) from error
    if revision != base.revision:
        raise InputError(
            f"{base.name} has changed since {folder.path} was trained from it. Put back what it "
            "was then, or train anew."
        )
    return weights


def weights_of_run(folder: RunFolder) -> tuple[dict[str, np.ndarray], str]:
    """With any adapters merged into them; and a digest that changes when they do."""
    model = load_model(folder)
    return merged_weights(model), checksum(model.state_dict(), {})


def is_unfinished(folder: RunFolder) -> bool:
    step = _saved_step(folder, folder.read_header(MODEL)[1])
    return step is not None and step < folder.read_record().steps


def _saved_step(folder: RunFolder, notes: dict[str, str]) -> int | None:
    """Older models do not note their step, but the checkpoint beside them does."""
    with suppress(ValueError, KeyError):
        return int(notes.get("step") or folder.read_header(CHECKPOINT)[1]["step"])
    return None


def rebuilding(record: RunRecord) -> AbstractContextManager[Any]:
    """A stored model is built as it was, even with a mix of parts that a new one is refused."""
    return setting(as_stored, "module MultiHeadAttention" in record.custom_parts)


def require_enough_stored(folder: RunFolder, name: str, record: RunRecord) -> None:
    """Before the model is built: the header of the file `name` must promise about as much."""
    (sizes, _), config = folder.read_header(name), record.config
    stored, layers = sum(sizes.values()), config.encoder_layers + config.decoder_layers
    is_built = not (record.base and record.base.lora)  # with adapters, the base has the weights
    if layers > len(sizes) + 100 or is_built and parameter_count(config) > 2 * stored + SLACK:
        raise InputError(
            f"{folder.path / name} holds {stored:,} numbers, but the config describes far more, "
            f"in {layers:,} layers. It or {CONFIG} is damaged, or from another run."
        )


def load_weights(model: Module, weights: Arrays) -> None:
    require_finite(weights)
    model.load_state_dict(weights)


def require_finite(arrays: Arrays) -> None:
    """Finite in float32 too, since that is what they will be cast to."""
    largest = np.finfo(np.float32).max
    for name, array in arrays.items():
        if array.dtype.kind != "f" or not (np.abs(array) <= largest).all():
            raise InputError(f"{name} is not an array of finite numbers")
