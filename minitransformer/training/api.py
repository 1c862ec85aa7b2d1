"""`mt.train`: the train command, from Python."""

import os
import re
from itertools import count
from pathlib import Path

from minitransformer.backend import Device, choose_device
from minitransformer.backend.cores import thread_count
from minitransformer.backend.devices import has_tf32, matmul_precision
from minitransformer.config_rules import COUNT, NOT_NEGATIVE, checked
from minitransformer.data import ReadOptions
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError
from minitransformer.nn.state import size_of
from minitransformer.parallel import Threads
from minitransformer.runs import RunFolder
from minitransformer.runs.folder import REPORT, VALID
from minitransformer.runs.report import write_report
from minitransformer.tasks.translation import Run
from minitransformer.training import checkpoints
from minitransformer.training.gpu import open_trainer
from minitransformer.training.interrupts import resumable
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
) -> Run:
    """Train a translator in the folder `out`, or go on with the one in `resume`, and return it.

    `data` is a corpus's name, a file of pairs, or a tuple of two aligned files. `set` changes keys
    of the preset's `Config`, as in set={"heads": 2}. docs/training.md explains every option.
    `workers` is how the command line passes in MPI's ranks.
    """
    save_every = checked("--save-every", save_every, NOT_NEGATIVE)
    stop_after = None if stop_after is None else checked("--stop-after", stop_after, COUNT)
    chosen, progress = choose_device(device), Progress(quiet)
    workers = workers or Threads(thread_count(threads), progress.note)
    reading = _given(
        encoding=encoding,
        columns=columns,
        max_line_chars=max_line_chars,
        max_corpus_mb=max_corpus_mb,
    )
    length = _given(epochs=epochs, steps=steps, minutes=minutes)

    if resume is not None:
        fixed = _given(
            out=out, preset=preset, set=set or None, seed=seed, overwrite=overwrite or None
        )
        if names := [name.replace("_", "-") for name in fixed | length | reading]:
            raise InputError(
                f"--resume goes on with the run's own settings, so --{', --'.join(names)} cannot "
                "be given. Leave that out, or start a new run."
            )
        folder = RunFolder(resume)
        plan = plan_resumed_run(folder, data, valid, workers.count)
    elif data is None:
        raise InputError("Say what to train on, such as phrasebook or a file; or --resume RUN.")
    else:
        if out is not None:
            RunFolder(out).require_free(overwrite)  # before the slow part
        with matmul_precision(chosen.name, tf32):  # --minutes times a few steps
            plan = plan_new_run(
                data,
                valid,
                ReadOptions(**reading),
                preset,
                set or {},
                Length(**length),
                0 if seed is None else seed,
                chosen.name,
                workers,
            )
        folder = RunFolder(
            default_folder(plan.setup.corpus.name, overwrite) if out is None else out
        )

    with folder.locked(), matmul_precision(chosen.name, tf32):
        if resume is None:
            folder.require_free(overwrite)
            folder.start(plan.record, plan.vocabulary)
        folder.finish_starting()
        with resumable(folder.path):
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
) -> Run:
    record, model = plan.record, plan.model.to(device.name)
    folder.write(VALID, plan.setup.held_out)
    run = plan.setup.open(folder, model, workers.count)
    config, steps = record.config, record.steps
    with open_trainer(model, plan.task, config, steps, workers, record.seed) as trainer:
        loop = Loop(trainer, folder, progress, save_every)
        if checkpoints.exists(folder):
            loop.seconds = checkpoints.restore(folder, trainer)
            progress.note(f"Resuming after step {trainer.step:,}.")
        else:
            checkpoints.save(folder, trainer, seconds=0.0)
        folder.cut_log(trainer.step)
        loop.run(last_step=min(steps, trainer.step + (stop_after or steps)))
    if average := trainer.average.state_dict():
        model.load_state_dict(average)
    model.eval()
    write_report(folder, model, run.example_maps(), device.description)
    if trainer.step < steps:
        progress.note(loop.how_to_resume())
    else:
        progress.note(f"Trained for {loop.seconds:,.0f} s. Report: {folder.path / REPORT}")
    return run


def default_folder(name: str, overwrite: bool = False) -> Path:
    """runs/NAME, or the first of runs/NAME-2, runs/NAME-3, ... that does not exist."""
    name = re.sub(r"[^\w-]+", "-", name.split(".")[0]).strip("-") or "run"
    paths = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if overwrite or not path.exists())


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
        + "".join(f", {name}" for name in record.custom_parts.values()),
        f"Device: {device.description}"
        + (f", {workers.count} thread(s)" if device.name == "cpu" else "")
        + (", TF32" if device.name == "cuda" and tf32 and has_tf32() else ""),
        f"Run:    {folder.path}, {record.steps:,} steps ({epochs:,.1f} epochs)",
    ]
    if (ranks := workers.processes) > 1:
        lines.append(f"MPI:    {ranks} ranks, up to {config.shards} shard(s) of each batch")
    return "\n".join(lines)
