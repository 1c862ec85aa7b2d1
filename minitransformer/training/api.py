"""`mt.train`: the train command, from Python."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from minitransformer.backend import Device, choose_device
from minitransformer.backend.cores import thread_count
from minitransformer.backend.devices import has_tf32, matmul_precision
from minitransformer.config_rules import COUNT, NOT_NEGATIVE, checked
from minitransformer.data import ReadOptions
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError
from minitransformer.nn.state import size_of
from minitransformer.parallel import Processes, Threads
from minitransformer.progress import showing_progress
from minitransformer.runs import RunFolder
from minitransformer.runs.folder import REPORT, VALID
from minitransformer.runs.report import write_report
from minitransformer.training import checkpoints
from minitransformer.training.finetuning import Start
from minitransformer.training.gpu import open_trainer
from minitransformer.training.interrupts import (
    Interrupted,
    deferred_interrupts,
    resumable,
    what_is_left,
)
from minitransformer.training.limits import when_memory_runs_out
from minitransformer.training.loop import Loop
from minitransformer.training.planning import Length, Plan, Settings, plan_new_run, plan_resumed_run
from minitransformer.training.progress import Progress


@when_memory_runs_out()
def train(
    data: Source | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    valid: Source | None = None,
    preset: str | None = None,
    set: Settings | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    resume: str | os.PathLike[str] | None = None,
    stop_after: int | None = None,
    save_every: float = 60.0,
    device: str = "auto",
    threads: int | None = None,
    tf32: bool = True,
    encoding: str | None = None,
    columns: str | None = None,
    max_line_chars: int | None = None,
    max_corpus_mb: int | None = None,
    quiet: bool = False,
    workers: Threads | None = None,
    separator: str | None = None,
    quotes: str | None = None,
    header: str | None = None,
    task: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
    lora: int | None = None,
    prefix: str | None = None,
) -> Any:
    """Train a model in the folder `out`, or go on with the one in `resume`, and return it.

    `data` is a corpus's name, a file of pairs, or a tuple of two aligned files, for a `Translator`.
    It is "shakespeare", or with task="language" any text file, for a `LanguageModel`. `set` changes
    keys of the preset's `Config`, as in set={"heads": 2}. docs/training.md explains every option.
    `start_from` is a run or "hf:NAME" to fine-tune: whole, or by adapters of rank `lora`.
    `workers` is how the command line passes in MPI's ranks.
    """
    save_every = checked("--save-every", save_every, NOT_NEGATIVE)
    stop_after = None if stop_after is None else checked("--stop-after", stop_after, COUNT)
    chosen, progress = choose_device(device), Progress(quiet)
    kind = Processes if chosen.name == "cpu" else Threads
    workers = workers or kind(thread_count(threads), progress.note)
    reading = _given(
        encoding=encoding,
        columns=columns,
        max_line_chars=max_line_chars,
        max_corpus_mb=max_corpus_mb,
        separator=separator,
        quotes=quotes,
        header=header,
    )
    length = _given(epochs=epochs, steps=steps, minutes=minutes)

    if resume is not None:
        fixed = _given(
            out=out, preset=preset, set=set or None, seed=seed, overwrite=overwrite or None
        )
        fixed |= _given(lora=lora, prefix=prefix, **{"from": start_from})
        folder = RunFolder(resume)
        if task is not None and task != folder.read_record().config.task:
            fixed["task"] = task
        if names := [name.replace("_", "-") for name in fixed | length | reading]:
            raise InputError(
                f"--resume goes on with the run's own settings, so --{', --'.join(names)} cannot "
                "be given. Leave that out, or start a new run."
            )
        with showing_progress(not quiet):
            plan = plan_resumed_run(folder, data, valid, workers.count, progress.note)
    elif data is None:
        raise InputError("Say what to train on, such as phrasebook or a file; or --resume RUN.")
    else:
        if out is not None:
            RunFolder(out).require_free(overwrite)  # before the slow part
        if start_from is None and (alone := _given(lora=lora, prefix=prefix)):
            raise InputError(f"--{min(alone)} is for fine-tuning. Name the model with --from.")
        start = None if start_from is None else Start(start_from, lora, prefix)
        # --minutes times a few steps
        with matmul_precision(chosen.name, tf32), showing_progress(not quiet):
            plan = plan_new_run(
                data,
                task,
                valid,
                ReadOptions(**reading),
                preset,
                set or {},
                Length(**length),
                0 if seed is None else seed,
                chosen.name,
                workers,
                progress.note,
                start,
            )
        if out is None:
            record = plan.record
            out = default_folder(record.name, overwrite, record.data, record.read_options.columns)
        folder = RunFolder(out)
        if start and start.is_in(folder):
            raise InputError(f"{folder.path} is what this run starts from. Choose another --out.")
    base = plan.record.base
    if workers.processes > 1 and base and (base.lora or plan.record.is_pretrained):
        raise InputError("Adapters and pretrained models train in one process. Leave out mpiexec.")

    with folder.locked(), resumable(folder), when_memory_runs_out():
        if resume is None:
            folder.require_free(overwrite)
            folder.start(plan.record, plan.vocabulary)
        folder.finish_starting()
        with matmul_precision(chosen.name, tf32), showing_progress(not quiet):
            progress.note(_introduction(plan, folder, chosen, workers, tf32))
            return _carry_out(plan, folder, chosen, workers, progress, stop_after, save_every)


def _carry_out(
    plan: Plan,
    folder: RunFolder,
    device: Device,
    workers: Threads,
    progress: Progress,
    stop_after: int | None,
    save_every: float,
) -> Any:
    record, model = plan.record, plan.model.to(device.name)
    folder.write(VALID, plan.setup.held_out)
    run = plan.setup.open(folder, model, workers.count)
    config, steps = record.config, record.steps
    with deferred_interrupts() as signals:
        with open_trainer(model, plan.task, config, steps, workers, record.seed) as trainer:
            loop = Loop(trainer, folder, progress, save_every)
            if checkpoints.exists(folder):
                loop.seconds = checkpoints.restore(folder, trainer)
                progress.note(f"Resuming after step {trainer.step:,}.")
            elif not folder.is_draft:
                checkpoints.save(folder, trainer, seconds=0.0)
            folder.cut_log(trainer.step)
            loop.run(min(steps, trainer.step + (stop_after or steps)), signals)
        if folder.is_draft:
            raise Interrupted(f"Stopped before the first step. {what_is_left(folder)}", signals[0])
        if average := trainer.average.state_dict():
            model.load_state_dict(average)
        model.eval()
        scores = run.final_scores() if trainer.step == steps and not signals else []
        write_report(folder, model, run.example_maps(), device.description, scores)
    said = f"Saved at step {trainer.step:,} of {steps:,}. {what_is_left(folder)}"
    if trainer.step == steps:
        said = f"Trained for {loop.seconds:,.0f} s. Report: {folder.path / REPORT}"
    if signals:
        raise Interrupted(said, signals[0])
    progress.note(said)
    return run


def default_folder(name: str, overwrite: bool, data: list[str], columns: str | None = None) -> Path:
    """The first of runs/NAME, runs/NAME-2, ... that is new, or to `overwrite`, is of this data."""

    def has_this_data(path: Path) -> bool:
        with suppress(InputError):
            record = RunFolder(path).read_record()
            return (record.data, record.read_options.columns) == (data, columns)
        return False

    name = re.sub(r"[^\w-]+", "-", name.split(".")[0]).strip("-") or "run"
    paths = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists() or overwrite and has_this_data(path))


def _given(**options: object) -> dict:
    return {name: value for name, value in options.items() if value is not None}


def _introduction(
    plan: Plan, folder: RunFolder, device: Device, workers: Threads, tf32: bool
) -> str:
    record, config = plan.record, plan.record.config
    epochs = record.steps * config.accumulate / plan.setup.batches.per_epoch
    lines = [
        *plan.setup.notes(config),
        f"Model:  {record.preset}, {size_of(plan.model):,} parameters"
        + (f" to train, from {record.base}" if record.base else "")
        + "".join(f", {name}" for name in record.custom_parts.values()),
        f"Device: {device.description}"
        + (f", {workers.count} core(s)" if device.name == "cpu" else "")
        + (", TF32" if device.name == "cuda" and tf32 and has_tf32() else ""),
        f"Run:    {folder.path}, {record.steps:,} steps ({epochs:,.1f} epochs)",
    ]
    if (ranks := workers.processes) > 1:
        lines.append(f"MPI:    {ranks} ranks, up to {config.shards} shard(s) of each batch")
    return "\n".join(lines)
