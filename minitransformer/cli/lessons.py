"""Write the course's notebooks into a folder. A file that is already there is left alone."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from minitransformer.cli.options import note
from minitransformer.errors import InputError

KINDS = {
    "solutions": "write them solved, as NAME_solution.ipynb",
    "handout": "write them with a wheel of this version, for a class to install",
    "slides": "write a short deck for each lesson",
    "nbgrader": "write them as a course folder for nbgrader, with points and hidden tests",
    "otter": "write them as masters for `otter assign`, and so for Gradescope",
}
NEXT_STEPS = {
    "nbgrader": "nbgrader generate_assignment 01_gradients",
    "otter": "otter assign masters/01_gradients.ipynb dist/01_gradients",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")
    kinds = parser.add_mutually_exclusive_group()
    for kind, text in KINDS.items():
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=text)
    parser.add_argument(
        "--roster",
        metavar="FILE",
        type=Path,
        help="with --nbgrader or --otter: add derive-and-debug assignments for these students' ids",
    )


def run(args: argparse.Namespace) -> int:
    if args.roster and args.kind not in NEXT_STEPS:
        raise InputError("--roster makes assignments to grade. Add --nbgrader or --otter.")
    roster = args.roster and args.roster.expanduser()
    for path, written in _files(args.kind, args.folder.expanduser(), roster):
        print(f"wrote {path}" if written else f"left  {path} as it is")
    if args.kind in (None, "solutions"):
        note(f'To begin: jupyter lab "{args.folder}"')
    if args.kind in NEXT_STEPS:
        note("This folder holds the secret and the solutions. Keep it from students.")
        note(f'To begin, run in "{args.folder}": {NEXT_STEPS[args.kind]}')
    return 0


def _files(kind: str | None, folder: Path, roster: Path | None) -> Iterator[tuple[Path, bool]]:
    if kind == "nbgrader" or kind == "otter":
        from minitransformer.course.classroom.folder import write_course

        return write_course(folder, kind, roster)
    if kind == "slides":
        from minitransformer.course.publishing.slides import write_slides

        return write_slides(folder)
    if kind == "handout":
        from minitransformer.course.publishing.handout import write_handout

        return write_handout(folder)
    from minitransformer.course.publishing.notebooks import hand_out

    return hand_out(folder, solutions=kind == "solutions")
