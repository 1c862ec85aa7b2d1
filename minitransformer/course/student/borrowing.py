"""Noticing work that only hands its job to the library. A reminder, not a defence."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, FrameType, ModuleType
from typing import Any

from minitransformer import ops
from minitransformer.course.authoring.exercise import CheckFailed, Exercise
from minitransformer.course.authoring.solutions import OURS


class Borrowed(CheckFailed):
    pass


@contextmanager
def no_borrowing(exercise: Exercise, work: Any) -> Iterator[Callable[[FrameType], None]]:
    """Fail if `work` is, inherits or calls something forbidden.

    The block gets a function, to which it shows each frame that starts while the work runs.
    """
    forbidden = _forbidden_code(exercise)
    borrowed = []

    def note(code: CodeType) -> None:
        borrowed.append(forbidden.get(id(code), "the course's own solution"))

    def watch(frame: FrameType) -> None:
        if is_ours(frame.f_code) and _called_by(work, frame):
            note(frame.f_code)

    def is_ours(code: CodeType) -> bool:
        if code.co_name == "__annotate__":  # from Python 3.14, this holds a class's annotations
            return False
        return id(code) in forbidden or code.co_filename.startswith(OURS)

    members = [getattr(work, name, None) for name in dir(work)] if inspect.isclass(work) else [work]
    for member in (inspect.unwrap(each) for each in members if inspect.isfunction(each)):
        if inspect.isfunction(member) and is_ours(member.__code__):
            note(member.__code__)

    try:
        yield watch
    finally:
        if borrowed:
            raise Borrowed(
                f"This hands the work to {borrowed[0]}. Here that part is yours to write."
            )


def _called_by(work: Any, frame: FrameType) -> bool:
    """Whether the student's code made this call, and not the check, to get the right answer."""
    caller = frame.f_back
    while caller is not None:
        module = caller.f_globals.get("__name__", "")
        if module.startswith("minitransformer.course."):
            return False
        if module == getattr(work, "__module__", None) and not module.startswith("minitransformer"):
            return True
        caller = caller.f_back
    return False


@cache
def _forbidden_code(exercise: Exercise) -> dict[int, str]:
    """Names by the id of their code. Code objects themselves are equal if they read alike."""
    things = list(exercise.forbidden)
    if exercise.replaces is not None and issubclass(exercise.replaces, ops.Op):
        things.append(ops)  # every tensor operation ends in an op, so autograd is out too
    elif exercise.replaces is not None:
        own = vars(exercise.replaces)
        things += [own[name] for name in ("forward", "update") if name in own]
    functions = [function for thing in things for function in _functions_in(thing)]
    return {id(f.__code__): f"the library's {f.__qualname__}" for f in functions}


def _functions_in(thing: Any) -> list[Any]:
    if isinstance(thing, ModuleType):
        return [f for name in thing.__all__ for f in _functions_in(getattr(thing, name))]
    members = vars(thing).values() if inspect.isclass(thing) else [inspect.unwrap(thing)]
    return [member for member in members if inspect.isfunction(member)]
