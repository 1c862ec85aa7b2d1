"""Using a student's work where it has passed, and ours where it has not."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from minitransformer.autograd import dispatch, override
from minitransformer.autograd.modes import setting
from minitransformer.backend.devices import why_cpu
from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import Lesson, find_exercise, lessons
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.solutions import solution
from minitransformer.course.student.keeping import NOT_PASSED, file_of, passed_work
from minitransformer.errors import InputError

FIRST_PRETRAINED_LESSON = 18  # the paper's Transformer has no use for the parts from here on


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

    def __init__(self, yours: dict[type, type], tells: bool = False) -> None:
        self.yours = yours  # by the library's class
        self._tells = tells  # which of them ran, after each block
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
        used = [original for original in self.yours if dispatch.in_force()[original].used]
        self.used |= set(used)
        if self._tells and error[0] is None:
            names = ", ".join(self.yours[original].__name__ for original in used)
            say(f"Your parts that ran: {names or 'none'}.")
        # An unused part is no mistake here: their attention, for one, has a softmax of its own.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* was never used")
            self._blocks.pop().__exit__(*error)


def your_parts(pretrained: bool = False) -> Parts:
    """Load and check your parts of the Transformer, and list which are yours and which ours.

    `pretrained` adds those of lessons 18 and 19. No such model needs them all, so in place of the
    list, each block ends by naming the parts that ran.
    """
    return parts_in(None, pretrained)


def parts_in(folder: Path | None, pretrained: bool = False) -> Parts:
    yours, rows = {}, []
    for original, (lesson, exercise) in _exercises_by_part().items():
        if lesson.number >= FIRST_PRETRAINED_LESSON and not pretrained:
            continue
        work, reason = passed_work(lesson, exercise, folder)
        if work is not None:
            yours[original] = work
        whose = f"ours   ({reason})" if work is None else f"yours  ({work.__name__})"
        rows.append(f"{lesson.number:>6}  {original.__name__:<20}{whose}")
    if pretrained:
        return Parts(yours, tells=True)
    say("\n".join([f"Lesson  {'Part':<20}Whose", *rows]))
    say(f"Yours: {len(yours)} of {len(rows)} parts.")
    say("The engine, masks, schedule, tokens and search stay ours here. Lesson 15 runs yours.")
    return Parts(yours)


def parts_of_run(folder: Path, path: str, resuming: bool) -> Parts:
    """Only the parts that the run was trained with, whatever else has passed since."""
    from minitransformer.runs import RunFolder  # here, so that a lesson starts sooner
    from minitransformer.runs.custom_parts import is_needed, label_of

    run, exercises = RunFolder(path), _exercises_by_part()
    originals = {label_of(original): original for original in exercises}
    yours, lacking = {}, []
    for part, name in run.read_record().custom_parts.items():
        work, reason = None, "no exercise makes it, so it needs mt.override, from Python"
        if part in originals:
            work, reason = _kept_class(name, *exercises[originals[part]], folder)
        if work is not None:
            yours[originals[part]] = work
        elif is_needed(part, resuming):
            lacking.append(f"  {name} for the {part}: {reason.rstrip('.')}.")
        else:
            say(f"Going on without {name}: {reason.rstrip('.')}.")
    if lacking:
        raise InputError("\n".join([f"{run.path} needs parts that {folder} lacks.", *lacking]))
    names = ", ".join(work.__name__ for work in yours.values())
    say(f"Your parts in this run: {names or 'none'}.")
    return Parts(yours)


def _kept_class(name: str, lesson: Lesson, exercise: Exercise, folder: Path) -> tuple[Any, str]:
    work, reason = passed_work(lesson, exercise, folder)
    file = file_of(lesson, exercise, folder).name
    if work is not None and work.__name__ != name:
        return None, f"{file} holds another class, {work.__name__}"
    return work, f"{file} is not there" if reason == NOT_PASSED else reason


def _exercises_by_part() -> dict[type, tuple[Lesson, Exercise]]:
    pairs = ((lesson, exercise) for lesson in lessons() for exercise in lesson.exercises)
    return {each.replaces: (lesson, each) for lesson, each in pairs if each.replaces is not None}
