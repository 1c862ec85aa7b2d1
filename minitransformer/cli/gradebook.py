"""Write the marks as a table with a row for each student, which an LMS can import."""

import argparse
from itertools import count
from pathlib import Path

from minitransformer.cli.collect import add_course_arguments
from minitransformer.cli.options import note
from minitransformer.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_course_arguments(parser)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="a new CSV file; by default COURSE/gradebook.csv"
    )
    parser.add_argument(
        "--run-otter", action="store_true", help="first grade whatever Otter has not yet graded"
    )


def run(args: argparse.Namespace) -> int:
    from minitransformer.course.classroom import gradebook
    from minitransformer.course.classroom.roster import course_roster
    from minitransformer.course.publishing.notebooks import write_new

    course = args.course.expanduser()
    roster = course_roster(course, args.roster and args.roster.expanduser(), args.id_column)
    out = args.out.expanduser() if args.out else course / "gradebook.csv"
    if out.suffix.lower() != ".csv" or out.name == gradebook.WRITTEN:
        raise InputError(f"Give --out a name that ends in .csv, other than {gradebook.WRITTEN}.")
    for place, failure in gradebook.run_otter(course) if args.run_otter else []:
        note(f"Otter failed on {place}: {failure}" if failure else f"graded {place}")
    columns = gradebook.columns_of(course, roster)
    if not columns:
        raise InputError(f"{course} has released no assignment that carries points.")
    for column in columns:
        marks = [column.marks.get(student.id, gradebook.MISSING) for student in roster.students]
        done = sum(mark.points is not None for mark in marks)
        print(f"{column.name}, out of {column.out_of:g}: marks for {done} of {len(marks)}")
        for remark, students in gradebook.remarks_on(column, roster).items():
            print(f"  {remark}: {', '.join(students)}")

    # The instructor may have edited an earlier table, so a new one takes the next free name.
    table, path, numbers = gradebook.table_of(roster, columns), out, count(2)
    while not write_new(path, table)[1] and path.read_bytes() != table:
        path = out.with_stem(f"{out.stem}-{next(numbers)}")
    print(f"The marks are in {path}" + f" ({out} was left as it is)" * (path != out))
    return 0
