"""`check`: the call under every exercise."""

from textwrap import indent
from typing import Any

from minitransformer.checking.printing import printable, say
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.exercise import CheckFailed
from minitransformer.course.student.keeping import keep
from minitransformer.course.student.stages import fault_in
from minitransformer.errors import unknown


def check(name: str, work: Any, *, stage: str | None = None, seed: int = 0) -> None:
    """Check an exercise stage by stage. Keep it if it passes, else raise an AssertionError.

    For graders: `stage` runs only the stage of that title, and keeps nothing. Another `seed`
    gives other shapes and values.
    """
    lesson, exercise = find_exercise(name)
    titles = [each.title for each in exercise.stages]
    if stage is not None and stage not in titles:
        raise unknown("stage", stage, titles)
    for index, title in enumerate(titles):
        if stage in (None, title):
            if fault := fault_in(exercise, work, index, seed):
                count = f" (stage {index + 1} of {len(titles)})" if len(titles) > 1 else ""
                hint = f'For a hint, run course.hint("{name}") in a new cell.'
                raise CheckFailed(printable(f"✗ {title}{count}\n{indent(fault, '  ')}\n{hint}"))
            say(f"✓ {title}")
    if stage is None:
        say(f"{work.__name__} passes. {keep(lesson, exercise, work)}".strip())
