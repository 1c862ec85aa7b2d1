"""File an LMS's zip of submissions, and list whatever could not be matched."""

import argparse
from pathlib import Path

from minitransformer.cli.options import add_roster_options, note

BY_HAND = "To file one yourself, name it ID.ipynb, and give it to this command in place of the zip."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_course_arguments(parser)
    parser.add_argument("download", metavar="ZIP", type=Path, help="or a folder, or one notebook")
    parser.add_argument(
        "--assignment", metavar="NAME", help="by default, the one that most of the notebooks are"
    )


def add_course_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("course", metavar="COURSE", type=Path, help="made by `lessons`")
    add_roster_options(parser, "in place of the one that the course keeps")


def run(args: argparse.Namespace) -> int:
    from minitransformer.course.classroom.roster import course_roster
    from minitransformer.course.classroom.submissions import collect

    course = args.course.expanduser()
    roster = course_roster(course, args.roster and args.roster.expanduser(), args.id_column)
    name, filed, left, missing = collect(
        course, args.download.expanduser(), roster, args.assignment
    )
    show(f"Matched, for {name}", [f"{student}: {done}." for student, done in sorted(filed.items())])
    show("Not filed", [f"{path}: {why}." for path, why in left])
    show("Students with no notebook", [f"{each.id}  {each.name}".strip() for each in missing])
    if left:
        note(BY_HAND)
    return 0


def show(heading: str, lines: list[str]) -> None:
    print(f"{heading}: {len(lines)}")
    for line in lines:  # a student chose part of it, so it may hold a terminal's control codes
        print("  " + "".join(c if c.isprintable() else "?" for c in line))
