"""Show which exercises of the course have passed, and what comes next."""

import argparse
import os

from minitransformer.cli.options import existing_work_folder, note

USUAL_FOLDERS = ("my_work", "my_lessons/my_work")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"its files are run, to check them; default: {', or else '.join(USUAL_FOLDERS)}"
    parser.add_argument("folder", nargs="?", metavar="WORK_FOLDER", help=text)


def run(args: argparse.Namespace) -> int:
    from minitransformer.course.student.progress import show_progress

    usual = next(filter(os.path.isdir, USUAL_FOLDERS), USUAL_FOLDERS[0])
    folder = existing_work_folder(args.folder or usual)
    note(f"Checking the work in {folder}.")
    show_progress(folder)
    return 0
