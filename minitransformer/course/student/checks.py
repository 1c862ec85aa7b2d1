"""`check`: the call under every exercise."""

import inspect
from textwrap import indent
from time import perf_counter
from typing import Any

from minitransformer.checking.printing import printable, say
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.exercise import CheckFailed
from minitransformer.course.student.hints import offer
from minitransformer.course.student.keeping import keep
from minitransformer.course.student.notes import float64_notes, noting_changes
from minitransformer.course.student.prints import Prints
from minitransformer.course.student.stages import error_in
from minitransformer.errors import unknown

SECONDS = 4.5  # from the start of a check to the end of its search for a repair


def check(
    name: str, work: Any, *, stage: str | None = None, seed: int = 0, search: bool = True
) -> None:
    """Check an exercise stage by stage. Keep it if it passes, else raise an AssertionError.

    After a failure, small edits of the work are tried on copies, unless `search` is False.
    For graders: `stage` runs only the stage of that title, with no search, and keeps nothing.
    Another `seed` gives other shapes and values.
    """
    deadline = perf_counter() + SECONDS if search and stage is None else 0
    lesson, exercise = find_exercise(name)
    titles = [each.title for each in exercise.stages]
    if stage is not None and stage not in titles:
        raise unknown("stage", stage, titles)
    notes: dict[str, None] = {}
    is_watched = inspect.isfunction(work) and not exercise.changes_arguments
    tried, printed = noting_changes(work, notes) if is_watched else work, ""
    for index, title in enumerate(titles):
        if stage not in (None, title):
            continue
        prints = Prints(getattr(work, "__module__", ""))
        if error := error_in(exercise, tried, index, seed, prints=prints):
            from minitransformer.course.student.leads import Failure, explain

            _show(prints.text())
            lead = explain(lesson, exercise, Failure(work, index, seed, error), deadline)
            count = f" (stage {index + 1} of {len(titles)})" if len(titles) > 1 else ""
            text = "\n".join([lead.text, *(f"Note: {note}" for note in notes)])
            hint = offer(name, lead.line, lead.fix)
            raise CheckFailed(printable(f"✗ {title}{count}\n{indent(text, '  ')}\n{hint}"))
        say(f"✓ {title}")
        printed = prints.text() or printed
    _show(printed)
    if stage is None:
        offer(name, None, None)
        say(f"{work.__name__} passes. {keep(lesson, exercise, work)}".strip())
        for note in [*notes, *float64_notes(exercise, work)]:
            say(f"Note: {note}")


def _show(printed: str) -> None:
    if printed:
        say(f"In its last call, your code printed:\n{indent(printed, '  ')}")
