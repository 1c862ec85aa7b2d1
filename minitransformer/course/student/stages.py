"""Running the stages of a check, and putting whatever goes wrong into a few lines."""

import inspect
import linecache
import math
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minitransformer.autograd import dispatch
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import seeded
from minitransformer.checking.repair.definitions import blank_lines_above
from minitransformer.checking.repair.program import Line
from minitransformer.checking.repair.tracing import Endless, Timer, tracing
from minitransformer.course.authoring.exercise import CheckFailed, Exercise
from minitransformer.course.student.borrowing import no_borrowing
from minitransformer.course.student.prints import Prints

SECONDS = 2.0  # for one call of the student's code, on inputs that ours needs a millisecond for
NOT_WRITTEN = "This is not written yet."


def run_stage(exercise: Exercise, work: Any, index: int, seed: int) -> None:
    """Raise what the stage raises. Call it inside `plain_modes`."""
    rng = np.random.default_rng([seed, index])
    with seeded(int(rng.integers(2**31))):
        exercise.stages[index].test(work, rng)


@contextmanager
def plain_modes() -> Iterator[None]:
    """Lift the caller's overrides and `no_grad`, and all warnings."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        with dispatch.only({}), forward_only(record=True):
            yield


def error_in(
    exercise: Exercise,
    work: Any,
    index: int,
    seed: int = 0,
    seconds: float = SECONDS,
    prints: Prints | None = None,
) -> BaseException | None:
    """What stage `index` raises for `work`, or None."""
    if not (inspect.isclass(work) or inspect.isfunction(inspect.unwrap(work))):
        return CheckFailed(f"Pass {exercise.defines} itself, with no brackets after it.")
    prints = prints or Prints(work.__module__)
    try:
        with (
            plain_modes(),
            prints.listening(),
            no_borrowing(exercise, work) as watch,
            tracing(Timer(work.__module__, seconds, watch=watch).on_event),
        ):
            run_stage(exercise, work, index, seed)
    except (Exception, Endless) as error:
        return error
    return None


def fault_in(exercise: Exercise, work: Any, index: int, seed: int = 0) -> str | None:
    """For a grader, which has a clock of its own: what the stage finds wrong, or None."""
    error = error_in(exercise, work, index, seed, seconds=math.inf)
    return described(error, work) if error else None


def first_fault(exercise: Exercise, work: Any) -> str | None:
    errors = (error_in(exercise, work, index) for index in range(len(exercise.stages)))
    return next((described(error, work) for error in errors if error), None)


def described(error: BaseException, work: Any, reason: str | None = None) -> str:
    """With `reason`, those words stand in for the exception's own."""
    if isinstance(error, NotImplementedError) or isinstance(error.__cause__, NotImplementedError):
        return NOT_WRITTEN
    line, kind = line_of(error, work), type(error).__name__
    if isinstance(error, CheckFailed):  # with a line, if it objects to a call that the work made
        return f"{line}\n{error}" if line else str(error)
    if isinstance(error, Endless):
        return f"{line}\nThis loop was stopped after {SECONDS:g} seconds. Does it ever end?"
    if line is None:
        ours = type(error).__module__.startswith("minitransformer")  # worded for students already
        return str(error) if ours else f"Using what your code returned raised {kind}: {error}"
    return f"{line}\nraised {kind}. {reason}" if reason else f"{line}\nraised {kind}: {error}"


def line_of(error: BaseException, work: Any) -> Line | None:
    """The student's line at which an error was raised, or an endless loop starts."""
    frames = [(error.frame, error.line)] if isinstance(error, Endless) else []
    for frame, number in frames or reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__") == work.__module__:
            file = frame.f_code.co_filename
            above = blank_lines_above("".join(linecache.getlines(file)))
            return Line(
                number + above, frame.f_code.co_name, linecache.getline(file, number).strip()
            )
    return None
