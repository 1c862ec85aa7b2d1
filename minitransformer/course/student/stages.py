"""Running the stages of a check, and putting whatever goes wrong into a few lines."""

import inspect
import sys
import traceback
import warnings
from contextlib import redirect_stderr
from typing import Any

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import seeded
from minitransformer.course.authoring.exercise import CheckFailed, Exercise
from minitransformer.course.student.borrowing import no_borrowing


def fault_in(exercise: Exercise, work: Any, index: int, seed: int = 0) -> str | None:
    """What stage `index` finds wrong with `work`, or None."""
    rng = np.random.default_rng([seed, index])
    if not (inspect.isclass(work) or inspect.isfunction(work)):
        return f"Pass {exercise.defines} itself, with no brackets after it."
    try:
        with (
            warnings.catch_warnings(),
            np.errstate(all="ignore"),
            redirect_stderr(sys.stdout),  # a grader gives no marks to a cell that writes there
            dispatch.only({}),
            forward_only(record=True),
            seeded(int(rng.integers(2**31))),
            no_borrowing(exercise, work),
        ):
            warnings.simplefilter("ignore")
            exercise.stages[index].test(work, rng)
    except Exception as error:
        return _described(error, work)
    return None


def first_fault(exercise: Exercise, work: Any) -> str | None:
    faults = (fault_in(exercise, work, index) for index in range(len(exercise.stages)))
    return next(filter(None, faults), None)


def _described(error: BaseException, work: Any) -> str:
    if isinstance(error, CheckFailed):
        return str(error)
    if isinstance(error, NotImplementedError) or isinstance(error.__cause__, NotImplementedError):
        return "This is not written yet."
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [(f, line) for f, line in frames if f.f_globals.get("__name__") == work.__module__]
    if not theirs:
        ours = type(error).__module__.startswith("minitransformer")  # worded for students already
        kind = f"Using what your code returned raised {type(error).__name__}: "
        return str(error) if ours else kind + str(error)
    place = traceback.StackSummary.extract(iter(theirs[-1:]))[0]
    return (
        f"Line {place.lineno}, in {place.name}:\n    {place.line}\n"
        f"raised {type(error).__name__}: {error}"
    )
