"""The work folder: one plain Python file for each exercise that has passed."""

import os
import sys
from itertools import dropwhile
from pathlib import Path
from typing import Any

from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import Lesson
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.solutions import run_as_module
from minitransformer.course.student.prints import without_prints
from minitransformer.course.student.stages import first_fault
from minitransformer.course.student.standalone import NotStandalone, standalone_source
from minitransformer.errors import InputError
from minitransformer.files import write_whole, writing

DRIVE = Path("/content/drive/MyDrive")
NOT_PASSED = "yours has not passed yet"

_folder: Path | None = None
_passed: dict[str, Any] = {}  # in this kernel, by the exercise's name


def keep_work_in(folder: str | os.PathLike[str]) -> None:
    """From now on, save each exercise that passes in `folder`, and look there for earlier ones.

    On Colab, a relative path starts from My Drive, if that is mounted, and stays inside it.
    """
    global _folder
    start = DRIVE if "google.colab" in sys.modules and DRIVE.is_dir() else Path()
    wanted = Path(folder).expanduser()
    if start == DRIVE:  # nothing can be written above it
        wanted = Path(*dropwhile("..".__eq__, wanted.parts))
    path = (start / wanted).resolve()
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
    _folder = path
    count = len(list(path.glob("lesson[0-9][0-9]_*.py")))
    say(f"Your work is kept in {_shown(path)}. Exercises there so far: {count}.")


def keep(lesson: Lesson, exercise: Exercise, work: Any) -> str:
    """Save work that has passed, if it also passes away from its notebook. Say what happened."""
    _passed[exercise.name] = work
    if _folder is None:
        return ""
    path = file_of(lesson, exercise, _folder)
    try:
        code = f'"""Lesson {lesson.number}, exercise {exercise.name}: it passed its check."""\n\n'
        source = standalone_source(work, exercise.defines)
        code += (quiet := without_prints(source))
        _passed[exercise.name] = _verified(exercise, code)  # safe from later changes to helpers
        write_whole(path, code)
    except (NotStandalone, InputError) as error:
        return f"But it was not kept for later lessons: {str(error).rstrip('.')}."
    return f"Kept in {_shown(path)}{'' if quiet == source else ', with its prints commented out'}."


def work_folder() -> Path | None:
    return _folder


def passed_work(lesson: Lesson, exercise: Exercise, folder: Path | None = None) -> tuple[Any, str]:
    """The student's work from `folder`, or else this kernel and its folder; or None, and why."""
    if folder is None and exercise.name in _passed:
        return _passed[exercise.name], ""
    folder = folder or _folder
    if folder is None or not (path := file_of(lesson, exercise, folder)).exists():
        return None, NOT_PASSED
    try:
        return _verified(exercise, path.read_text("utf-8-sig"), str(path)), ""
    except (NotStandalone, OSError, UnicodeError) as error:
        return None, f"{path.name} cannot be used: {error}"


def file_of(lesson: Lesson, exercise: Exercise, folder: Path) -> Path:
    return folder / f"lesson{lesson.number:02}_{exercise.name}.py"


def _verified(exercise: Exercise, code: str, file_name: str | None = None) -> Any:
    try:
        work = getattr(run_as_module(code, file_name), exercise.defines)
    except (Exception, SystemExit) as error:
        raise NotStandalone(f"alone, it raises {type(error).__name__}: {error}") from None
    if fault := first_fault(exercise, work):
        raise NotStandalone(f"alone, it fails its check. {' '.join(fault.split())}")
    return work


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.parent.is_relative_to(Path.cwd()) else path
