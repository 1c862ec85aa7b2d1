"""A pruned model is a copy: the translator that it came from is never changed."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import setting
from minitransformer.backend import device_of, seeded
from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.models import EncoderDecoder, build_model
from minitransformer.models.variants import as_stored
from minitransformer.pretrained.t5 import T5
from minitransformer.runs import RunFolder
from minitransformer.runs.folder import CHECKPOINT, MODEL, VALID
from minitransformer.tasks.translation import Run, Translator


class Pruned(Translator):
    """Translates as `parent` does, with another model. `how` says what was done to it."""

    def __init__(self, parent: Translator, model: EncoderDecoder, how: str) -> None:
        super().__init__(
            model,
            parent.vocabulary,
            tokenized=parent.tokenized,
            extra_length=parent.extra_length,
            threads=parent.threads,
            prefix=parent.prefix,
        )
        self.max_length, self.max_beam = parent.max_length, parent.max_beam
        self._parts = parent._parts
        self.origin: Translator = parent.origin if isinstance(parent, Pruned) else parent
        self.how: str = f"{parent.how}, {how}" if isinstance(parent, Pruned) else how

    def __repr__(self) -> str:
        return f"<Translator with {self.how}>"

    def save(self, out: str | os.PathLike[str], overwrite: bool = False) -> Run:
        """Make a run folder that `mt.load` opens. `overwrite` replaces only a pruned model."""
        source, folder = folder_of(self, "Saving"), RunFolder(out)
        if folder.path.resolve() == source.path.resolve():
            raise InputError(f"{folder.path} holds the original. Save the copy in a new folder.")
        record = source.read_record()
        description = f"{record.description} Pruned: {self.how}."
        with folder.locked():
            if folder.names() and not (overwrite and is_pruned(folder)):
                raise InputError(
                    f"{folder.path} has files in it. Choose a new folder; "
                    "overwrite=True replaces a pruned model, and nothing else."
                )
            record = replace(record, config=self.model.config, description=description)
            folder.start(record, self.vocabulary)
            folder.write_arrays(CHECKPOINT, {}, pruned=self.how)  # no state to resume from
            with source.reading(VALID) as path:
                valid = path.read_bytes()
            folder.write(VALID, valid)
            folder.write_arrays(MODEL, self.model.state_dict())
            folder.commit()
        with dispatch.only(self._parts):
            return Run(folder, self.model, self.threads)


def is_pruned(folder: RunFolder) -> bool:
    return folder.has(CHECKPOINT) and "pruned" in folder.read_header(CHECKPOINT)[1]


def folder_of(translator: Translator, purpose: str) -> RunFolder:
    """The run that `translator` is, or was pruned from."""
    origin = translator.origin if isinstance(translator, Pruned) else translator
    if not isinstance(origin, Run):
        raise InputError(f"{purpose} needs a run folder. Start from mt.train or mt.load.")
    return RunFolder(origin.path)


def model_of(translator: Translator) -> EncoderDecoder:
    if not isinstance(translator, Translator):
        raise InputError(
            f"Expected a translator, from mt.train or mt.load, not a {type(translator).__name__}."
        )
    model = translator.model
    if isinstance(model, T5) or len(model.named_weights()) > len(model.parameters()):
        raise InputError(
            "Pruning is for the library's own translators, not for T5 or a model with adapters."
        )
    return model


def rebuilt(
    translator: Translator, config: Config, weights: Mapping[str, np.ndarray]
) -> EncoderDecoder:
    """A new model with these weights, and the parts, device and precision of the translator's."""
    like = translator.model
    # With a seed of its own, since weights that are about to be replaced should use up no stream.
    with seeded(0), translator.own_parts(), setting(as_stored, True):
        model = build_model(config)
    if [type(part) for part in model.modules()] != [type(part) for part in like.modules()]:
        raise InputError(
            "This model has parts of your own, which its config does not build. Work inside the "
            "same `with mt.override(...)` blocks as it was built in."
        )
    example = like.parameters()[0].data
    if example.dtype == np.float64:
        model.double()
    model.load_state_dict(weights)
    return model.to(device_of(example)).eval()
