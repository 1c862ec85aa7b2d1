"""Saving a trainer, and restoring it. One rename commits all that resuming needs."""

from typing import Any

import numpy as np

from minitransformer import optim
from minitransformer.backend import on_device_of
from minitransformer.config import Config
from minitransformer.config_rules import NOT_NEGATIVE, WHOLE, checked
from minitransformer.errors import InputError
from minitransformer.nn.state import size_of
from minitransformer.optim.state import fitting_states
from minitransformer.runs import RunFolder, RunRecord
from minitransformer.runs.folder import CHECKPOINT, MODEL
from minitransformer.runs.record import LATER_KEYS, stored_settings
from minitransformer.runs.weights import (
    SLACK,
    Arrays,
    load_weights,
    require_enough_stored,
    require_finite,
)
from minitransformer.training.trainer import Trainer

GROUPS = ("weights", "optimizer", "average")
MOST_COPIES = 10  # of the model's size in a checkpoint: Adam and the average need 4


def save(folder: RunFolder, trainer: Trainer, seconds: float) -> None:
    weights, average = trainer.model.state_dict(), trainer.average.state_dict()
    groups = dict(zip(GROUPS, (weights, trainer.optimizer.state_dict(), average), strict=True))
    try:  # a save that could not be restored must not replace one that can
        require_finite(weights)
        require_finite(average)
        _require_optimizer_state(groups["optimizer"], trainer)
    except InputError as error:
        raise InputError(
            f"Step {trainer.step} was not saved, since {error}. The last save is untouched. "
            "Start again with a lower --set lr=..."
        ) from None
    folder.sync_log()
    folder.write_arrays(
        CHECKPOINT,
        {f"{group}/{name}": x for group, part in groups.items() for name, x in part.items()},
        step=str(trainer.step),
        tokens=str(trainer.tokens),
        seconds=str(seconds),
        settings=_settings(folder, stored_settings(trainer.config), trainer.steps, trainer.seed),
    )
    notes = {"step": str(trainer.step), "vocabulary": folder.vocabulary_digest()}
    folder.write_arrays(MODEL, average or weights, **notes)
    if trainer.step:  # an untrained model is no replacement for an earlier run
        folder.commit()


def exists(folder: RunFolder) -> bool:
    """Whether the run has saved. If only its model is left, it must not silently start again."""
    return folder.has(CHECKPOINT) or folder.has(MODEL)


def require_fit(folder: RunFolder, record: RunRecord) -> None:
    """Make sure from its header alone, before a model is built, that this is the record's save."""
    _, notes = folder.read_header(CHECKPOINT)
    if "pruned" in notes:
        raise InputError(
            f"{folder.path} is a pruned copy, and cannot be trained further. Resume the original."
        )
    with folder.reading(CHECKPOINT):
        saved = notes["settings"].splitlines()
    current = _settings(folder, vars(record.config), record.steps, record.seed).splitlines()
    # Only the saved keys are compared, and the later ones, which are left out at their defaults.
    known = {line.partition("=")[0] for line in saved}
    saved += [f"{key}={getattr(Config, key)}" for key in LATER_KEYS if key not in known]
    if changed := [line for line in saved if line not in current]:
        raise InputError(
            f"The settings in {folder.path} have changed since its last save, which had "
            f"{', '.join(changed)}. Put them back, or start a new run."
        )
    require_enough_stored(folder, CHECKPOINT, record)


def restore(folder: RunFolder, trainer: Trainer) -> float:
    """Put the trainer back as it was saved. Returns the seconds that it had trained for."""
    arrays, notes = folder.read_arrays(CHECKPOINT, MOST_COPIES * size_of(trainer.model) + SLACK)
    with folder.reading(CHECKPOINT):
        trainer.step = int(notes["step"])
        trainer.tokens = checked("tokens", int(notes["tokens"]), WHOLE)
        if not 0 <= trainer.step <= trainer.steps:
            raise InputError(f"it is at step {trainer.step} of {trainer.steps}")
        weights, state, means = _grouped(arrays)
        snapshots = trainer.average.snapshot_steps
        if bool(means) != (bool(snapshots) and trainer.step >= snapshots[0]):
            raise InputError(f"its average does not belong to step {trainer.step}")
        if means:
            load_weights(trainer.model, means)  # only to check that they fit
        like = trainer.model.parameters()[0].data
        trainer.average.means = {name: on_device_of(like, mean) for name, mean in means.items()}
        load_weights(trainer.model, weights)
        _require_optimizer_state(state, trainer)
        trainer.optimizer.load_state_dict(state)
        return checked("seconds", float(notes["seconds"]), NOT_NEGATIVE)


def _grouped(arrays: Arrays) -> list[Arrays]:
    groups: dict[str, dict[str, np.ndarray]] = {group: {} for group in GROUPS}
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        if group not in groups:
            raise InputError(f"{key} is not part of a checkpoint")
        groups[group][name] = array
    return list(groups.values())


def _require_optimizer_state(state: Arrays, trainer: Trainer) -> None:
    optimizer = trainer.optimizer
    if type(optimizer) not in (optim.Adam, optim.Muon, optim.SGD):
        return  # a user's own optimiser may keep anything
    steps = state.get("steps")
    if steps is None or steps.size != 1 or steps.item() != trainer.step:
        raise InputError(f"optimizer/steps is not {trainer.step}")
    arrays = {f"optimizer/{key}": array for key, array in state.items() if "." in key}
    if getattr(optimizer, "momentum", True) and trainer.step and not arrays:
        raise InputError("the optimiser's state is missing")
    require_finite(arrays)
    fitting_states(optimizer, state)
    for key in (key for key, x in arrays.items() if key.endswith("square") and (x < 0).any()):
        raise InputError(f"{key} is negative")


def _settings(folder: RunFolder, config: dict[str, Any], steps: int, seed: int) -> str:
    """Lines of KEY=VALUE for all that the next steps depend on, besides the arrays and the data."""
    vocabulary = folder.vocabulary_digest()
    settings = {**config, "steps": steps, "seed": seed, "vocabulary": vocabulary}
    if base := folder.read_record().base:
        settings["base"] = base.revision
    return "\n".join(f"{key}={value}" for key, value in settings.items())
