"""The table that `minitransformer gradcheck` prints."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from minitransformer.checking.catalogue import CATALOGUE, Example, example
from minitransformer.checking.check import explained_report
from minitransformer.checking.options import CheckOptions
from minitransformer.checking.own_classes import classes_in, example_for
from minitransformer.checking.printing import say
from minitransformer.checking.report import Report
from minitransformer.errors import InputError, unknown
from minitransformer.pretrained.hub import is_pretrained
from minitransformer.pretrained.loading import Checkpoint


def print_table(names: Sequence[str], options: CheckOptions) -> bool:
    """Check all that is named, or everything, printing each row as it comes. False on a failure."""
    rows = select(names, options.seed)
    width = max(map(len, [*rows, "Checked"]))
    print(f"{'Checked':{width}}  {'Outcome':12}  Largest relative error")
    reports: list[Report] = []
    for name, build in rows.items():
        case = build()
        # A model's ops have rows of their own, so random directions are enough for it.
        effort = replace(options, entries=0) if name.startswith(("models.", "hf:")) else options
        report = explained_report(case.target, case.inputs, case.keywords, effort)
        error = "-" if math.isnan(report.max_error) else f"{report.max_error:.1e}"
        outcome = "FAIL" if report.outcome == "fail" else report.outcome
        line = f"{name:{width}}  {outcome:12}  {error:7}  {', '.join(report.causes)}"
        say(line.rstrip())
        reports.append(report)

    for report in reports:
        if not report:
            print(f"\n{report}")
    outcomes = [report.outcome for report in reports]
    passed, failed, undecided = map(outcomes.count, ("pass", "fail", "inconclusive"))
    print(f"\n{passed} passed, {failed} failed, {undecided} inconclusive.")
    return not failed


def select(names: Sequence[str], seed: int = 0) -> dict[str, Callable[[], Example]]:
    """The rows for names such as softmax, nn.LayerNorm, ops, mine.py, mine.py:MyOp, hf:NAME."""
    rows: dict[str, Callable[[], Example]] = {}
    for name in names or ("ops", "nn", "models"):
        if is_pretrained(name):
            rows[name] = partial(_loss_of, Checkpoint(name), seed)
        elif file := re.fullmatch(r"(.+\.py)(?::(.*))?", name):
            for cls in classes_in(Path(file[1]), file[2]):
                case = example_for(cls, seed)  # now, so that a mistake stops us before the table
                rows[f"{file[1]}:{cls.__name__}"] = partial(lambda found: found, case)
        elif ".ipynb" in name:
            raise InputError(
                f"{name} is a notebook. Call mt.gradcheck(MyOp, x) in one of its cells."
            )
        else:
            rows |= {row: partial(example, row, seed) for row in _rows_named(name)}
    return rows


def _loss_of(checkpoint: Checkpoint, seed: int) -> Example:
    config = checkpoint.config
    ids = np.random.default_rng(seed).integers(1, config.vocab_size, (2, 1, 6))
    return Example(checkpoint.model().loss, *ids[: 1 if config.task == "language" else 2])


def _rows_named(name: str) -> list[str]:
    def plain(text: str) -> str:
        return re.sub(r"[-_ ]", "", text).lower()

    def spellings(row: str) -> list[str]:
        return [row, row.split()[0], *row.split()[0].split(".")]

    rows = [row for row in CATALOGUE if plain(name) in map(plain, spellings(row))]
    if not rows:
        known = dict.fromkeys(spellings(row)[-1] for row in CATALOGUE)
        raise InputError(f"{unknown('op or layer', name, known)} For your own: FILE.py:CLASS.")
    return rows
