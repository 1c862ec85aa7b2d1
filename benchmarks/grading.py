"""Grading a class's submissions of one lesson with the real tool: python -m benchmarks.grading

The first submission loops for ever in its first exercise. Of the others, two in three are solved,
and the third has every second exercise blank. They are graded one after another.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.store import parse
from minitransformer.course.authoring.catalogue import find_lesson
from minitransformer.course.authoring.solutions import SOLUTION, unmarked
from minitransformer.course.classroom.assignments import Assignment, lesson_assignment
from minitransformer.course.classroom.folder import write_course


def activated() -> dict[str, str]:
    """The environment with this Python's programs on the path, since nbgrader calls `alembic`."""
    return os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}


def run(folder: Path, *words: object) -> None:
    command = [sys.executable, "-m", *map(str, words)]
    ran = subprocess.run(
        command, cwd=folder, env=activated(), capture_output=True, text=True, errors="replace"
    )
    if ran.returncode:
        sys.exit(ran.stdout + ran.stderr)


def hand_in(assignment: Assignment, released: Path, number: int, path: Path) -> int:
    """Write student `number`'s notebook, and return the marks that it should get."""
    notebook, marks = json.loads(released.read_text("utf-8")), 0
    cells = [cell for cell in notebook["cells"] if "exercise" in cell["metadata"].get("tags", [])]
    for index, (cell, task) in enumerate(zip(cells, assignment.tasks, strict=True)):
        if number == index == 0:
            cell["source"] = SOLUTION.sub(r"\1while True: pass", task.code)
        elif number % 3 != 2 or index % 2:
            cell["source"] = unmarked(task.code)
            marks += sum(task.points)
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(notebook), "utf-8")
    return marks


def release(tool: str, folder: Path, name: str) -> Path:
    if tool == "nbgrader":
        run(folder, "nbgrader", "generate_assignment", name)
        return folder / "release" / name / f"{name}.ipynb"
    run(folder, "otter", "assign", f"masters/{name}.ipynb", "dist", "--no-run-tests")
    return folder / "dist" / "student" / f"{name}.ipynb"


def grade(tool: str, folder: Path, name: str, paths: list[Path]) -> list[float]:
    if tool == "nbgrader":
        run(folder, "nbgrader", "autograde", name)
        run(folder, "nbgrader", "export")
        with open(folder / "grades.csv") as file:
            scores = {row["student_id"]: float(row["score"]) for row in csv.DictReader(file)}
        return [scores[path.parents[1].name] for path in paths]
    (autograder,) = (folder / "dist" / "autograder").glob("*.zip")
    marks = []
    for path in paths:
        run(folder, "otter", "run", path, "-a", autograder, "-o", path.parent)
        tests = json.loads((path.parent / "results.json").read_text())["tests"]
        marks.append(sum(test["score"] for test in tests))
    return marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", choices=["nbgrader", "otter"], default="nbgrader")
    parser.add_argument("--submissions", type=int, default=30)
    parser.add_argument("--lesson", type=int, default=3, help="default: 3")
    args, record = parse(parser)
    assignment = lesson_assignment(find_lesson(args.lesson), "")
    name = assignment.name
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        list(write_course(folder, args.tool))
        released = release(args.tool, folder, name)
        paths = [folder / f"submitted/s{n}/{name}/{name}.ipynb" for n in range(args.submissions)]
        due = [hand_in(assignment, released, n, path) for n, path in enumerate(paths)]
        started = time.perf_counter()
        marks = grade(args.tool, folder, name, paths)
        seconds = time.perf_counter() - started
    if [round(mark, 6) for mark in marks] != due:
        sys.exit(f"The marks are {marks}, but should be {due}.")
    print("Every mark is right.")
    record("times", f"{args.tool}-{args.lesson}-{args.submissions}", seconds=seconds)


if __name__ == "__main__":
    main()
