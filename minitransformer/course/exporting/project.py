"""`export`: choosing whose answer goes in each slot, trying the result, and writing it."""

import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import exercise_code, unmarked
from minitransformer.course.exporting.answers import Answer, adapted
from minitransformer.course.exporting.editing import Unfit
from minitransformer.course.exporting.joining import joined
from minitransformer.course.exporting.template import FILES, FOLDER, slots
from minitransformer.course.student.keeping import NOT_PASSED, file_of, passed_work, work_folder
from minitransformer.errors import InputError
from minitransformer.files import expanded, writing

README = "README.md"
SECONDS = 120  # for a trial, which takes about two


def export(out: str | os.PathLike[str]) -> None:
    """Write your kept work to the folder `out`, as a project that needs only NumPy."""
    if (folder := work_folder()) is None:
        raise InputError('There is no work folder yet. First run course.keep_work_in("my_work").')
    export_work(folder, out)


def export_work(folder: Path, out: str | os.PathLike[str]) -> None:
    out = Path(expanded(out))
    if (folder / "my_work").is_dir() and not any(folder.glob("lesson*.py")):
        raise InputError(f"{folder} holds no kept work. Did you mean {folder / 'my_work'}?")
    names = [README, *(f"{file}.py" for file in FILES)]
    if there := [name for name in names if os.path.lexists(out / name)]:
        raise InputError(
            f"{out} has {', '.join(there)} already, and an export never overwrites a file. "
            "Nothing was written. Choose a new folder."
        )
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    answers, reasons = chosen_answers(folder)
    files = joined(answers)
    lines = sum(text.count("\n") for text in files.values())
    files[README] = _readme(answers)
    _write_new(files, out)

    for name, reason in reasons.items():
        if reason != NOT_PASSED:
            say(f"Ours stands in for your {name}: {reason.rstrip('.')}.")
    if skipped := [name for name, reason in reasons.items() if reason == NOT_PASSED]:
        labels = (x if answers[x].exercise.core else f"{x} (optional)" for x in skipped)
        say(f"Ours fills in what has not passed yet: {', '.join(labels)}.")
    say(f"Yours: {len(answers) - len(reasons)} of {len(answers)} exercises in the project.")
    say(f"Wrote {lines:,} lines of Python to {out}. Start with its {README}.")


def chosen_answers(folder: Path) -> tuple[dict[str, Answer], dict[str, str]]:
    """An answer for each slot, and for each that is ours, the reason."""
    ours, yours, reasons = {}, {}, {}
    for file in FILES:
        for name in slots(file):
            lesson, exercise = find_exercise(name)
            solution = unmarked(exercise_code(lesson, exercise))
            ours[name] = adapted(lesson, exercise, solution, file, is_yours=False)
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # the student's prints
                work, reason = passed_work(lesson, exercise, folder)
            if work is None:
                reasons[name] = reason
                continue
            code = file_of(lesson, exercise, folder).read_text("utf-8-sig")
            try:
                yours[name] = adapted(lesson, exercise, code, file, is_yours=True)
            except Unfit as error:
                reasons[name] = str(error)

    # A check runs an answer on the library, which offers more than the project does. So the project
    # is tried before it is written, and halving finds any answer that stops it.
    answers, to_try = ours, [list(yours)] if yours else []
    while to_try:
        names = to_try.pop()
        wanted = answers | {name: yours[name] for name in names}
        if (fault := _fault_in(wanted)) is None:
            answers = wanted
        elif len(names) == len(yours) and (ours_too := _fault_in(ours)):
            raise InputError(f"The project does not run here, even on our solutions: {ours_too}")
        elif len(names) == 1:
            reasons[names[0]] = fault
        else:
            to_try += [names[len(names) // 2 :], names[: len(names) // 2]]
    return answers, reasons


def _fault_in(answers: dict[str, Answer]) -> str | None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            _write_new(joined(answers), Path(scratch))
            command = [sys.executable, "-X", "utf8", "-"]
            trial = (FOLDER / "trial.txt").read_bytes()
            done = subprocess.run(
                command, cwd=scratch, input=trial, capture_output=True, timeout=SECONDS
            )
        except Unfit as error:
            return str(error)
        except subprocess.TimeoutExpired:
            return f"with it, a tiny model took over {SECONDS} seconds to train"
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"away from the library, it gives {last_words}" if done.returncode else None


def _write_new(files: dict[str, str], out: Path) -> None:
    """All of the files, or none."""
    made = []
    try:
        for name, text in files.items():
            with writing(out / name), open(out / name, "x", encoding="utf-8") as file:
                made.append(out / name)
                file.write(text)
    except BaseException:
        for path in made:
            path.unlink()
        raise


def _readme(answers: dict[str, Answer]) -> str:
    template = Template((FOLDER / "readme.txt").read_text("utf-8"))
    return template.substitute(yours=sum(x.is_yours for x in answers.values()), total=len(answers))
