"""What the course's checks say of students' answers, each run in its lesson's namespace.

    python -m benchmarks.answers FILE... [--out MESSAGES.txt]

In a file, an answer starts with "#### exercise: NAME", and then "#### cause: ..." if it is wrong or
"#### style: ..." if it is right. Its faulty lines end in "# FAULT", which the check does not see.
"""

import argparse
import io
import linecache
import os
import re
import statistics
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from types import ModuleType
from typing import Any, NamedTuple

from minitransformer import course
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import blanked


class Answer(NamedTuple):
    name: str
    cause: str | None  # None if it is right
    code: str  # with its marks

    @property
    def faulty_lines(self) -> set[int]:
        return {i for i, line in enumerate(self.code.split("\n"), 1) if "# FAULT" in line}


def answers_in(path: Path) -> Iterator[Answer]:
    for entry in path.read_text("utf-8").split("#### exercise: ")[1:]:
        name, label, code = entry.split("\n", 2)
        cause = label.partition(": ")[2] if label.startswith("#### cause") else None
        yield Answer(name.strip(), cause, code.strip("\n"))


def run_cell(code: str, module: ModuleType) -> None:
    file = f"<cell {len(linecache.cache)} {hash(code)}>"
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    exec(compile(code, file, "exec"), vars(module))


@cache
def namespaces(lesson: Any) -> dict[int, dict[str, Any]]:
    """What the untouched notebook holds as each of its exercises is reached."""
    module, found = ModuleType("notebook"), {}
    for place, cell in enumerate(lesson.cells):
        if "exercise" in cell.tags:
            found[place] = dict(vars(module))
        if cell.kind == "code" and not {"long", "claim", "check"} & set(cell.tags):
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                run_cell(blanked(cell.text).replace("course.keep_work_in", "str"), module)
    return found


def checked(answer: Answer) -> tuple[str | None, float]:
    """The failure's text, or None for a pass; and the seconds that the check took."""
    lesson, exercise = find_exercise(answer.name)
    module = sys.modules["notebook"] = ModuleType("notebook")
    vars(module).update(namespaces(lesson)[lesson.place_of(exercise)])
    run_cell(answer.code.replace("  # FAULT", ""), module)
    started = perf_counter()
    try:
        with redirect_stdout(io.StringIO()):
            course.check(answer.name, getattr(module, exercise.defines))
    except AssertionError as failure:
        return str(failure), perf_counter() - started
    finally:
        course.student.keeping._passed.clear()
    return None, perf_counter() - started


def verdict(answer: Answer, text: str | None) -> str:
    """By the last line that the failure quotes. Whether it gives the cause is for a reader."""
    if answer.cause is None:
        return "right, and passes" if text is None else "right, but refused"
    if text is None:
        return "wrong, but passes"
    quoted = re.findall(r"(?:Line|On line) (\d+), ", text)
    quoted = quoted if "is within" in text else quoted[-1:]
    lists = re.findall(r"lines? ((?:\d+(?:, | and | or )?)+)", text.replace("up to line", ""))
    named = [*quoted, *(number for each in lists for number in re.findall(r"\d+", each))]
    if answer.faulty_lines & set(map(int, quoted)):
        return "faulty line quoted"
    if answer.faulty_lines & set(map(int, named)):
        return "faulty line named"
    return "another line" if named else "no line"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, help="for every answer with its failure")
    args = parser.parse_args()
    answers = [answer for path in args.files for answer in answers_in(path)]
    verdicts, times, pages, home = [], [], [], Path.cwd()
    os.environ["MPLBACKEND"] = "agg"
    with TemporaryDirectory() as folder:  # some lessons write files
        os.chdir(folder)
        for number, answer in enumerate(answers):
            text, seconds = checked(answer)
            verdicts.append(verdict(answer, text))
            times += [seconds] if text else []
            heading = f"#### {number} {answer.name}: {verdicts[-1]}, {seconds:.1f} s"
            pages.append(f"{heading}\nCause: {answer.cause}\n{answer.code}\n--\n{text}\n")
        os.chdir(home)
    if args.out:
        args.out.write_text("\n".join(pages), "utf-8")
    for each in sorted(set(verdicts)):
        print(f"{each:20}{verdicts.count(each):4}")
    if times:
        print(
            f"Seconds for a failure: median {statistics.median(times):.2f}, most {max(times):.2f}"
        )
