"""Trying edits in another process, which is ended at the deadline.

Edited code is nonsense more often than not. It can fill the memory inside one call of NumPy, where
no timer reaches it, and that must not cost anyone their notebook's kernel.
"""

import ast
import json
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from minitransformer.backend.memory import limit_memory
from minitransformer.checking.repair.edits import Edit, Splice, spliced
from minitransformer.checking.repair.isolation import keeps_to_itself
from minitransformer.checking.repair.program import Program, run_on_copies

# In the other process, a judge is given the unedited work. It then marks each edit's work and code.
Judge = Callable[[Any], Callable[[Any, str], float]]
FAILS, PASSES = 0.0, 1.0  # a mark between these is for getting further than before
# After a repair, other lines get their chance: for so many seconds, and up to this much more cost.
AFTERWARDS, MARGIN = 0.5, 1.5
MOST_EDITS = 12_000  # more than there is time for
CHILD = f"from {__name__} import serve; serve()"


class Success(NamedTuple):
    edit: Edit
    mark: float


class Trials:
    """The process starts at once, and does its imports while the caller lists the edits."""

    def __init__(self) -> None:
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        settings = {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._child = None
        with suppress(OSError):  # where no process can start, nothing is found
            self._child = subprocess.Popen(
                [sys.executable, "-c", CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings,
            )

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, *error: Any) -> None:
        if self._child is not None:
            with self._child:
                self._child.kill()

    def run(
        self,
        program: Program,
        edits: Sequence[Edit],
        judge: Judge,
        deadline: float,
        donor: Program | None = None,
    ) -> list[Success]:
        """The edits with the best mark, each in another statement, in the order given.

        The edits may use the imports and helpers of `donor`.
        """
        import cloudpickle

        if self._child is None:
            return []
        rows = [  # with the lines of the statements, in place of the nodes
            edit._replace(nodes=tuple(program.statement_of(node).lineno for node in edit.nodes))
            for edit in edits[:MOST_EDITS]
        ]
        lent = (donor.text, donor.globals) if donor else ("", {})
        job = cloudpickle.dumps((program.name, program.text, program.globals, lent, judge, rows))
        try:
            output, _ = self._child.communicate(job, max(0, deadline - perf_counter()))
        except subprocess.TimeoutExpired:
            self._child.kill()
            output, _ = self._child.communicate()
        found = [
            Success(edits[number].only(needed), mark)
            for number, needed, mark in map(json.loads, output.split(b"\n")[:-1])
        ]
        return [success for success in found if success.mark == found[-1].mark]


def serve() -> None:
    """The other process. It writes a line for each edit that is as good as any before it."""
    limit_memory()
    results, sys.stdout = sys.stdout, sys.stderr
    np.seterr(all="ignore")
    name, text, own, lent, judge, rows = pickle.load(sys.stdin.buffer)
    own = {"np": np} | own
    names = {key: x for key, x in run_on_copies(*lent).items() if not key.startswith("__")} | own
    mark_of, tried = judge(run_on_copies(text, names)[name]), {text}

    def mark(kind: str, splices: Sequence[Splice]) -> float:
        with suppress(Exception):
            code = spliced(text, splices)
            # Only an edit that brings in a function can bring in one that reaches out.
            if kind != "function" or keeps_to_itself(ast.parse(code), own):
                return mark_of(run_on_copies(code, names)[name], code)
        return FAILS

    if mark("none", []) > FAILS:  # the source is not what ran, so any edit would look like a repair
        return
    best, end, dearest = FAILS, math.inf, math.inf
    repaired: set[int] = set()  # the statements in which an edit has earned the best mark
    for number, (kind, cost, lines, splices) in enumerate(rows):
        if perf_counter() > end or cost > dearest:
            break
        if best == PASSES and repaired & set(lines) or (code := spliced(text, splices)) in tried:
            continue
        tried.add(code)
        if (new := mark(kind, splices)) > best or new == PASSES:
            needed = list(range(len(splices)))
            for place in needed.copy() if len(needed) > 1 and kind != "place" else ():
                if mark(kind, [splices[i] for i in needed if i != place]) >= new:
                    needed.remove(place)
            print(json.dumps([number, needed, new]), file=results, flush=True)
            best = new
            if new == PASSES:
                repaired.update(lines)
                end, dearest = min(end, perf_counter() + AFTERWARDS), min(dearest, cost + MARGIN)
