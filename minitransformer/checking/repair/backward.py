"""What `gradcheck` adds to a failure of the user's own op: the line of `backward` that is wrong."""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from minitransformer.checking.examination import examine
from minitransformer.checking.measuring.differentiable import Call
from minitransformer.checking.measuring.glance import Glance
from minitransformer.checking.options import CheckOptions
from minitransformer.checking.repair.crashes import crash_of
from minitransformer.checking.repair.definitions import ipython_shell
from minitransformer.checking.repair.isolation import is_plain
from minitransformer.checking.repair.program import program_of
from minitransformer.checking.repair.recording import Recording
from minitransformer.checking.repair.repairs import Repair
from minitransformer.checking.repair.search import edits_of
from minitransformer.checking.repair.symptoms import leftovers
from minitransformer.checking.repair.tracing import COPY, Endless, Timer, tracing
from minitransformer.checking.repair.trials import Trials
from minitransformer.checking.report import Report
from minitransformer.checking.targets import varied

SECONDS = 3.0  # for the whole search


def add_leads(report: Report, options: CheckOptions) -> None:
    deadline, call = perf_counter() + SECONDS, report.first_faulty_call()
    program = program_of(call.op_class) if call else None
    if call is None or program is None:
        return
    repair = None
    if program.can_be_copied and is_plain(call.options):
        dy = np.ones(call.forward(call.values).shape)
        run = Recording(program, lambda work: replace(call, op_class=work).backward(dy))
        if report.findings[0].exception and (crash := crash_of(run, program)):
            report.explain_crash(crash)
        repair = _search(call, run, options, deadline) if options.search else None
    owner = "the notebook's" if ipython_shell() else "the global"
    for name, text in leftovers(program, owner=owner).items():
        if name not in repair.reads if repair else "did you mean" in text:
            report.leads.append(text)
    if repair:
        report.fix = repair.fix
        report.leads += [
            repair.told("passes the check"),
            "The error's .report.fix has that change.",
        ]


def _search(call: Call, run: Recording, options: CheckOptions, deadline: float) -> Repair | None:
    program = run.program

    def is_in_backward(statement: ast.stmt) -> bool:
        return any(getattr(node, "name", "") == "backward" for node in program.around(statement))

    if "backward" not in program.docstrings:
        return None
    with Trials() as others:
        judge = partial(_judge, call.inputs, call.options, call.needs, options)
        found = others.run(program, edits_of(run, is_in_backward, deadline), judge, deadline)
    return Repair(program, found) if found else None


def _judge(
    inputs: list[Any], keywords: dict[str, Any], needs: Any, options: CheckOptions, unedited: Any
) -> Callable[[Any, str], bool]:
    """Finite differences of forward, which no edit changes, on these inputs and on fresh ones."""
    started, call = perf_counter(), Call(unedited, inputs, keywords, needs, [])
    glance, rng = Glance(call, options.seed), np.random.default_rng([options.seed, 4])
    seconds = 0.05 + 10 * (perf_counter() - started)
    fresh = call.arguments([varied(x, rng) for x in call.values])
    brief = replace(options, entries=min(options.entries, 100))

    def accepts(work: Any, _: str) -> bool:
        same, other = replace(call, op_class=work), replace(call, op_class=work, inputs=fresh)
        with suppress(Endless), tracing(Timer(COPY, seconds).on_event):
            is_right = glance.agrees(same) and _is_clean(same, brief, must_decide=True)
            return is_right and _is_clean(other, brief, must_decide=False)
        return False

    return accepts


def _is_clean(call: Call, options: CheckOptions, must_decide: bool) -> bool:
    """Inputs that we made up may leave the op's domain, so there a doubt does no harm."""
    result = examine(call, options, diagnose=False)
    return not (result.failures or result.wrong or must_decide and result.doubts)
