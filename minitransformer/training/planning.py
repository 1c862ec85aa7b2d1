"""From `train`'s options to a run's record: settle once all that the run will depend on."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import seeded
from minitransformer.config import Config
from minitransformer.config_rules import COUNT, POSITIVE, TEXT, WHOLE, checked
from minitransformer.data import ReadOptions, is_named
from minitransformer.data.plain_text import is_named_text
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError, unknown, warn
from minitransformer.files import expanded
from minitransformer.models import build_model
from minitransformer.models.size import warn_of_ignored_settings
from minitransformer.nn import Module
from minitransformer.parallel import Threads
from minitransformer.runs import RunFolder, RunRecord
from minitransformer.runs.custom_parts import active_parts, require_parts
from minitransformer.runs.folder import CONFIG
from minitransformer.runs.weights import Arrays, base_weights, model_for, rebuilding, starting_model
from minitransformer.tasks import Task
from minitransformer.tasks.choosing import SETUPS, Setup, set_up
from minitransformer.training import checkpoints
from minitransformer.training.finetuning import Start
from minitransformer.training.gpu import open_trainer
from minitransformer.training.limits import require_within_limits
from minitransformer.training.presets import PRESETS, Preset
from minitransformer.training.shards import default_shards

Settings = Mapping[str, Any] | Iterable[str]  # {"heads": 2}, or ["heads=2"]


@dataclass(frozen=True)
class Length:
    """How long to train: by one of the three, or else as long as the preset says."""

    epochs: float | None = None
    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise InputError(f"Give only one of --{' and --'.join(given)}.")
        for name, value in given.items():
            checked(f"--{name}", value, COUNT if name == "steps" else POSITIVE)


class Plan(NamedTuple):
    record: RunRecord
    setup: Setup
    vocabulary: Any
    task: Task
    model: Any  # with its initial weights


def plan_new_run(
    data: Source,
    task_name: str | None,
    valid: Source | None,
    options: ReadOptions,
    preset: str | None,
    settings: Settings,
    length: Length,
    seed: int,
    device: str,
    workers: Threads,
    note: Callable[[str], None] = lambda _: None,
    start: Start | None = None,
) -> Plan:
    seed = checked("--seed", seed, WHOLE)
    require_preset(preset)
    if start and task_name not in (None, start.config.task):
        raise InputError(f"The model that --from names is for --task {start.config.task}.")
    setup = set_up(start.config.task if start else task_name, data, valid, options, seed)
    corpus = setup.corpus
    note("\n".join([corpus.description, *corpus.notes]))
    preset, settings = preset or (start or setup).preset, as_mapping(settings)
    if start:
        config, setup.prefix = start.configured(PRESETS[preset].config, settings), start.prefix
    elif preset in ("finetune", "lora"):
        raise InputError(f"--preset {preset} is for fine-tuning. Name the model with --from.")
    else:
        config = preset_config(preset, setup).with_settings(settings)
    if config.task != setup.name:
        raise InputError(
            f"architecture={config.architecture} is for --task {config.task}, and this run's task "
            f"is {setup.name}. Choose another architecture or preset, or another task."
        )
    if config.tokenizer == "characters" and "vocab_size" in settings:
        warn("vocab_size has no effect with tokenizer=characters. Set tokenizer=bpe too.")
    # Before the slow part. Adapters need no room for the gradients of a whole model.
    require_within_limits(replace(config, vocab_size=1), parameters=not (start and start.lora))
    vocabulary = start.tokenizer if start else setup.learn_tokenizer(config)
    threads, processes = workers.count * workers.processes, workers.processes
    config = replace(
        config,
        vocab_size=len(vocabulary),
        head_width=config.attention_shape(0)[2],
        shards=config.shards or (default_shards(config, threads) if device == "cpu" else processes),
    )
    task = setup.task(vocabulary, config, workers.count)
    base, weights = start.base_and_weights() if start else (None, {})
    record = RunRecord(
        config=config,
        steps=1,
        seed=seed,
        preset=preset,
        name=corpus.name,
        description=corpus.description,
        data=_stored(data),
        valid=[] if valid is None else _stored(valid),
        read_options=options,
        data_digest=setup.digest(),
        custom_parts={},
        task_settings=setup.settings,
        base=base,
    )
    if len(setup.held_out) > record.max_valid_bytes:
        raise InputError(
            f"The validation data would take more than {options.max_corpus_mb:,} MB in the run "
            "folder. A little is enough: give less to --valid, or raise --max-corpus-mb."
        )
    if start and start.is_ours:  # so that it is built as its base was
        record = replace(record, custom_parts=active_parts())
    model = starting_model(record, weights) if base else _initial_model(config, seed)
    if not record.is_pretrained:
        warn_of_ignored_settings(model)
    if length.minutes:
        note("Timing a few steps, to see how many fit.")
        steps = _steps_that_fit(length.minutes, task, record, weights, device, workers)
    else:
        steps = _steps(length, PRESETS[preset], setup.batches.per_epoch / config.accumulate)
    if base and dispatch.in_force():  # a trial shows which of the user's ops this model applies
        with forward_only(), seeded(seed):
            task.loss(model, task.batch(0).split(config.batch_tokens)[0])
    parts = active_parts(if_used=("module", "op") if base else ("module",))
    return Plan(replace(record, steps=steps, custom_parts=parts), setup, vocabulary, task, model)


def plan_resumed_run(
    folder: RunFolder,
    data: Source | None,
    valid: Source | None,
    threads: int,
    note: Callable[[str], None] = lambda _: None,
) -> Plan:
    """The plan that the run started with. `data` and `valid` say where files have moved to."""
    record = folder.read_record()
    require_parts(folder.path, record.custom_parts, resuming=True)
    if checkpoints.exists(folder):
        checkpoints.require_fit(folder, record)
    data, valid = (
        data or _source(record.data),
        valid or (_source(record.valid) if record.valid else None),
    )
    try:
        setup = SETUPS[record.config.task].again(data, valid, record)
    except InputError as error:
        raise InputError(
            f"{error} If the data has moved, give its new place: train DATA --resume {folder.path}"
        ) from error
    if setup.digest() != record.data_digest:
        raise InputError(
            f"The data has changed since {folder.path} was started, or is now read differently: "
            f"{setup.corpus.name}, or the validation data, no longer give the same text. "
            "Put it back, or start a new run."
        )
    note("\n".join([setup.corpus.description, *setup.corpus.notes]))
    config, vocabulary = record.config, folder.read_vocabulary()
    with folder.reading(CONFIG):
        setup.prefix = checked("prefix", record.task_settings.get("prefix", ""), TEXT)
    if not record.base:
        with rebuilding(record):
            model = _initial_model(config, record.seed)
    elif record.base.lora or not checkpoints.exists(folder):
        model = starting_model(record, base_weights(folder, record))
    else:  # the checkpoint has every weight
        model = model_for(record)
    return Plan(record, setup, vocabulary, setup.task(vocabulary, config, threads), model)


def require_preset(preset: str | None) -> None:
    if preset is not None and preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)


def preset_config(preset: str, setup: Setup) -> Config:
    """The preset, with what the task changes in any preset."""
    return PRESETS[preset].config.with_settings(setup.defaults)


def as_mapping(settings: Settings) -> Mapping[str, Any]:
    if isinstance(settings, Mapping):
        return settings
    texts = [settings] if isinstance(settings, str) else list(settings)
    for text in texts:
        if "=" not in text:
            raise InputError(f"--set needs KEY=VALUE, such as heads=2, not {text!r}.")
    return {key.strip(): value.strip() for key, value in (text.split("=", 1) for text in texts)}


def _initial_model(config: Config, seed: int) -> Module:
    require_within_limits(config)
    with seeded(seed):
        return build_model(config)


def _steps(length: Length, preset: Preset, steps_per_epoch: float) -> int:
    if length.epochs:
        return math.ceil(checked("steps", length.epochs * steps_per_epoch, POSITIVE))
    return int(length.steps or preset.steps_for(steps_per_epoch))


def _steps_that_fit(
    minutes: float, task: Task, record: RunRecord, weights: Arrays, device: str, workers: Threads
) -> int:
    """Time a few updates of a throwaway model. The schedule needs its length in advance."""
    if not record.base:
        model = _initial_model(record.config, record.seed)
    else:  # a user's optimiser may write into the weights that it trains
        model = starting_model(record, weights if record.base.lora else deepcopy(weights))
    with open_trainer(
        model.to(device), task, record.config, 10**6, workers, record.seed
    ) as trainer:
        probe = min(3.0, minutes * 60 / 10)
        given_up = time.perf_counter() + 2 * probe
        while not trainer.step or (not workers.settled and time.perf_counter() < given_up):
            float(trainer.update().loss)  # the first is slow, and so are those before processes
        started, first = time.perf_counter(), trainer.step
        while trainer.step < first + 2 or time.perf_counter() - started < probe:
            float(trainer.update().loss)
        seconds_per_step = (time.perf_counter() - started) / (trainer.step - first)
    return max(1, int(0.95 * minutes * 60 / seconds_per_step))  # the rest is for validation


def _stored(data: Source) -> list[str]:
    if is_named(data) or is_named_text(data):
        return [str(data)]
    paths = data if isinstance(data, tuple | list) else [data]
    return [os.path.abspath(expanded(path)) for path in paths]


def _source(stored: list[str]) -> Source:
    return stored[0] if len(stored) == 1 else (stored[0], stored[1])
