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
from typing import Any

import numpy as np

from minitransformer.backend.memory import limit_memory
from minitransformer.checking.repair.edits import Edit, Splice, spliced
from minitransformer.checking.repair.isolation import keeps_to_itself
from minitransformer.checking.repair.program import Program, run_on_copies

# In the other process, a judge is given the unedited work, and then each edit's work and code.
Judge = Callable[[Any], Callable[[Any, str], bool]]
# After a repair, other lines get their chance: for so many seconds, and up to this much more cost.
AFTERWARDS, MARGIN = 0.7, 2.5
MOST_EDITS = 12_000  # more than there is time for
CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Trials:
    """The process starts at once, and does its imports while the caller lists the edits."""

    def __init__(self) -> None:
        settings = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._child = None
        with suppress(OSError):  # where no process can start, nothing is found
            self._child = subprocess.Popen(
                [sys.executable, "-c", CHILD, *map(str, sys.path)],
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
    ) -> list[Edit]:
        """The edits that pass, each in another statement, in the order given.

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
        found = map(json.loads, output.split(b"\n")[:-1])
        return [edits[number].only(needed) for number, needed in found]


def serve() -> None:
    """The other process. For each repair it writes its number, and the splices that it needs."""
    limit_memory()
    results, sys.stdout = sys.stdout, sys.stderr
    np.seterr(all="ignore")
    name, text, own, lent, judge, rows = pickle.load(sys.stdin.buffer)
    own = {"np": np} | own
    names = {key: x for key, x in run_on_copies(*lent).items() if not key.startswith("__")} | own
    accepts, tried = judge(run_on_copies(text, names)[name]), {text}

    def passes(kind: str, splices: Sequence[Splice]) -> bool:
        with suppress(Exception):
            code = spliced(text, splices)
            # Only an edit that brings in a function can bring in one that reaches out.
            if kind != "function" or keeps_to_itself(ast.parse(code), own):
                return accepts(run_on_copies(code, names)[name], code)
        return False

    if passes("none", []):  # the source is not what ran, so any edit would look like a repair
        return
    end = dearest = math.inf
    repaired: set[int] = set()  # statements
    kinds: list[str] = []
    for number, (kind, cost, lines, splices) in enumerate(rows):
        if perf_counter() > end or cost > dearest:
            break
        # Borrowed code can mend nearly any later line, so it is no sign of a second suspect.
        is_borrowed = kind in ("expression", "gap") and kinds[:1] != ["gap"]
        is_idle = repaired and (is_borrowed or repaired & set(lines))
        if is_idle or (code := spliced(text, splices)) in tried:
            continue
        tried.add(code)
        if passes(kind, splices):
            needed = list(range(len(splices)))
            for place in needed.copy() if len(needed) > 1 and kind != "place" else ():
                if passes(kind, [splices[i] for i in needed if i != place]):
                    needed.remove(place)
            print(json.dumps([number, needed]), file=results, flush=True)
            repaired.update(lines)
            kinds.append(kind)
            end, dearest = min(end, perf_counter() + AFTERWARDS), min(dearest, cost + MARGIN)
