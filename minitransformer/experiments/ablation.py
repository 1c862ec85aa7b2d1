"""`ablate`: train each cell of a grid with several seeds, and tabulate the results."""

import hashlib
import json
import math
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from minitransformer.backend import choose_device
from minitransformer.backend.cores import thread_count
from minitransformer.config_rules import COUNT, NOT_NEGATIVE, WHOLE, Rule, checked
from minitransformer.data import ReadOptions
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError, unknown, warn
from minitransformer.experiments.grid import Cell, Vary, cells_of, naming
from minitransformer.experiments.tables import COSTS, Row, Table, setting_text
from minitransformer.files import UNFINISHED
from minitransformer.nn.state import size_of
from minitransformer.parallel import Threads
from minitransformer.runs import RunFolder
from minitransformer.runs.custom_parts import active_parts
from minitransformer.runs.folder import CONFIG, MODEL
from minitransformer.tasks.choosing import Setup, load, set_up
from minitransformer.tasks.translation.translator import MAX_BEAM, SPLITS
from minitransformer.training import train
from minitransformer.training.interrupts import Interrupted
from minitransformer.training.planning import (
    Length,
    Settings,
    as_mapping,
    plan_new_run,
    preset_config,
    require_preset,
)
from minitransformer.training.progress import Progress
from minitransformer.training.trainer import DivergedError

SHARED, SCORES = "ablation.json", "scores.json"  # in the grid's folder; in each run's
BEAM = Rule(f"a whole number from 1 to {MAX_BEAM}", int, lambda beam: 1 <= beam <= MAX_BEAM)
READING, LENGTH = ([field.name for field in fields(kind)] for kind in (ReadOptions, Length))
RUNNING = {"device": "auto", "threads": None, "tf32": True, "save_every": 60.0, "quiet": False}


class Ablation(Table):
    def load(self, device: str = "auto", threads: int | None = None, **settings: Any) -> list[Any]:
        """The trained runs that have these settings, as in load(heads=4): one for each seed."""
        for key, value in settings.items():
            if key not in (*self.by, "seed"):
                raise unknown("varied key", key, (*self.by, "seed"))
            if value not in (known := dict.fromkeys(row[key] for row in self.rows)):
                raise unknown(f"value of {key}", value, map(repr, known))
        rows = [row for row in self.rows if settings.items() <= row.items()]
        return [load(row["path"], device, threads) for row in rows if not row["diverged"]]


def ablate(
    data: Source,
    vary: Vary,
    *,
    out: str | os.PathLike[str],
    seeds: int = 3,
    seed: int = 0,
    split: str = "valid",
    beam: int = 5,
    valid: Source | None = None,
    preset: str | None = None,
    set: Settings | None = None,
    task: str | None = None,
    **options: Any,
) -> Ablation:
    """Train on `data` with each combination of `vary`, such as {"heads": [1, 4]}, in `out`.

    The seeds count up from `seed`. Other options are those of `mt.train`. What `out` already
    holds is not done again. docs/ablate.md has the rest.
    """
    first, beam = checked("--seed", seed, WHOLE), checked("--beam", beam, BEAM)
    all_seeds = range(first, first + checked("--seeds", seeds, COUNT))
    reading, length, running = _sorted_options(options)
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    require_preset(preset)
    setup = set_up(task, data, valid, ReadOptions(**reading), seed=0)
    corpus, scoring = setup.corpus, setup.scoring(split, beam)
    preset, fixed = preset or setup.preset, as_mapping(set or {})
    config = preset_config(preset, setup)
    cells, home = cells_of(vary, config, fixed), RunFolder(out)
    varied, usual = tuple(cells[0].settings), asdict(config)
    changed = {
        key: x for key in sorted(fixed) if (x := getattr(cells[0].config, key)) != usual[key]
    }
    shared = {
        "data": _digest(json.dumps([corpus.train, corpus.valid]).encode()),
        "--preset": preset,
        "--set": " ".join(setting_text(*item) for item in changed.items()),
        "--vary": " and ".join(sorted(varied)),
        "parts of your own": active_parts(),
        **{f"--{name}": length.get(name) for name in LENGTH},
    }
    _require_same_experiment(home, shared)

    jobs = [  # seed by seed, so that an early stop leaves every cell with about as many
        (cell, number, RunFolder(home.path / cell.name / f"seed-{number}"))
        for number in all_seeds
        for cell in cells
    ]
    for cell, number, folder in jobs:
        _require_own_run(folder, cell, number)
        if number == first and not folder.has(CONFIG):
            with naming(cell.settings):  # all that `train` would refuse
                plan = (preset, {**fixed, **cell.settings}, Length(steps=1), number, "cpu")
                plan_new_run(data, task, valid, ReadOptions(**reading), *plan, Threads(1))

    rows: list[Row] = []
    progress = Progress(running["quiet"])
    if {"tokenizer", "vocab_size"} & {*varied}:
        warn("The tokens differ between these runs, so do not compare a loss or a perplexity.")
    with home.locked():
        home.write(SHARED, json.dumps(shared, indent=2) + "\n")
        for cell, number, folder in jobs:
            title = f"Run {len(rows) + 1} of {len(jobs)}: {cell.name}, seed {number}"
            progress.note(title + (" is done." if _notes(folder) else ""))
            if not _notes(folder):
                start = {"out": folder.path, "preset": preset, "seed": number, **reading, **length}
                start["set"] = {**fixed, **cell.settings}
                where = {"resume": folder.path} if folder.has(CONFIG) else start
                _train(folder, progress, data=data, task=task, valid=valid, **where, **running)
            result = _scored(folder, setup, split, beam, running)
            rows.append({**cell.settings, "seed": number, "path": folder.path, **result})
        table = Ablation(rows, varied, {"data": corpus.name, **scoring})
        name = "results" if split == "valid" else "results-test"
        for suffix in (".md", ".csv", ".png"):
            table.save(home.path / f"{name}{suffix}")
    progress.note(f"Wrote {home.path / name}.md, .csv and .png")
    return table


def _sorted_options(options: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """Those on reading files, on the length of training, and on how it is run."""
    if others := [name for name in options if name not in (*READING, *LENGTH, *RUNNING)]:
        raise unknown("option of ablate", others[0], (*LENGTH, *RUNNING, *READING))
    reading, length, running = (
        {name: options[name] for name in names if options.get(name) is not None}
        for names in (READING, LENGTH, RUNNING)
    )
    running = RUNNING | running
    Length(**length)
    choose_device(running["device"])
    thread_count(running["threads"])
    checked("--save-every", running["save_every"], NOT_NEGATIVE)
    return reading, length, running


def _require_same_experiment(home: RunFolder, shared: dict[str, Any]) -> None:
    if not home.has(SHARED):
        if home.names() - {SHARED + UNFINISHED} or home.path.is_file():
            raise InputError(f"{home.path} is not an ablation. Give --out a new or empty folder.")
        return
    with home.reading(SHARED) as path:
        saved = dict(json.loads(path.read_bytes()))
    changes = [  # only the saved keys, since a later version may know more of them
        "other data"
        if key == "data"
        else f"{key} {value or '(none)'}, not {shared[key] or '(none)'}"
        for key, value in saved.items()
        if shared.get(key, value) != value
    ]
    if changes:
        raise InputError(
            f"{home.path} holds runs with {'; '.join(changes)}. Repeat the options that it was "
            "made with (values and seeds may be added), or choose another --out."
        )


def _require_own_run(folder: RunFolder, cell: Cell, seed: int) -> None:
    if not folder.has(CONFIG):
        return folder.require_free(overwrite=False)
    record = folder.read_record()
    settled = dict.fromkeys(("vocab_size", "head_width", "shards"))  # by the data and the machine
    if asdict(record.config) | settled != asdict(cell.config) | settled or record.seed != seed:
        raise InputError(f"{folder.path} holds a run with other settings. Move it away.")


def _train(folder: RunFolder, progress: Progress, **options: Any) -> None:
    """Train or resume, and note that it is over. A run that diverges is a result too."""
    try:
        run = train(**options)
        size, last = size_of(run.model), run.log[-1]
        facts = {"parameters": size, "steps": last["step"], "seconds": last["seconds"]}
    except DivergedError as error:
        progress.note(str(error))
        facts = None
    except Interrupted as stop:
        text = f"Stopped in {folder.path}. To go on, run the same ablation again."
        raise Interrupted(text, stop.signal_number) from None
    folder.write(SCORES, json.dumps({"model": _model_digest(folder), "training": facts}))


def _scored(folder: RunFolder, setup: Setup, split: str, beam: int, running: dict[str, Any]) -> Row:
    notes, key = _notes(folder), f"{split}, beam {beam}"
    if notes["training"] is None:
        return {**dict.fromkeys([*setup.measures, *COSTS], math.nan), "diverged": True}
    if key not in notes:
        notes[key] = setup.score(
            load(folder.path, running["device"], running["threads"]), split, beam
        )
        folder.write(SCORES, json.dumps(notes, indent=2) + "\n")
    return {**notes[key], **notes["training"], "diverged": False}


def _notes(folder: RunFolder) -> dict[str, Any]:
    """What is known of a run that is over. It is empty if the weights have changed since."""
    try:
        notes = json.loads((folder.path / SCORES).read_bytes())
        return notes if notes["model"] == _model_digest(folder) and "training" in notes else {}
    except (OSError, ValueError, KeyError, TypeError):  # only a cache: it can be made again
        return {}


def _model_digest(folder: RunFolder) -> str:
    return _digest(Path(folder.path, MODEL).read_bytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
