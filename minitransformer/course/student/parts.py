"""Using a student's work where it has passed, and ours where it has not."""

import warnings
from contextlib import ExitStack
from typing import Any

from minitransformer.autograd import dispatch, override
from minitransformer.autograd.modes import setting
from minitransformer.backend.devices import why_cpu
from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import find_exercise, lessons
from minitransformer.course.authoring.solutions import solution
from minitransformer.course.student.keeping import passed_work


def yours_or_ours(name: str) -> Any:
    """Your version of an exercise if it has passed, else ours, so that the lesson can go on."""
    lesson, exercise = find_exercise(name)
    work, reason = passed_work(lesson, exercise)
    if work is not None:
        say(f"Using your {work.__name__}.")
        return work
    say(f"Using our {exercise.defines}: {reason}.")
    return solution(lesson, exercise)


class Parts:
    """Inside `with parts:`, the student's classes replace the library's. It can be used again."""

    def __init__(self, yours: dict[type, type]) -> None:
        self.yours = yours  # by the library's class
        self.used: set[type] = set()  # those of the keys that a block has applied or built
        self._blocks: list[ExitStack] = []

    def __enter__(self) -> "Parts":
        with ExitStack() as stack:
            for original, replacement in self.yours.items():
                stack.enter_context(override(original, replacement))
            if self.yours:
                stack.enter_context(setting(why_cpu, "your parts are written in NumPy"))
            self._blocks.append(stack.pop_all())
        return self

    def __exit__(self, *error: Any) -> None:
        self.used |= {original for original in self.yours if dispatch.in_force()[original].used}
        # An unused part is no mistake here: their attention, for one, has a softmax of its own.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* was never used")
            self._blocks.pop().__exit__(*error)


def your_parts() -> Parts:
    """Load and check your parts of the Transformer, and list which are yours and which ours."""
    yours, rows = {}, []
    for lesson in lessons():
        for exercise in lesson.exercises:
            if exercise.replaces is not None:
                work, reason = passed_work(lesson, exercise)
                if work is not None:
                    yours[exercise.replaces] = work
                whose = f"ours   ({reason})" if work is None else f"yours  ({work.__name__})"
                rows.append(f"{lesson.number:>6}  {exercise.replaces.__name__:<20}{whose}")
    say("\n".join([f"Lesson  {'Part':<20}Whose", *rows]))
    say(f"Yours: {len(yours)} of {len(rows)} parts.")
    return Parts(yours)
