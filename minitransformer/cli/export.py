"""Write your work in the course as a project of your own, which needs only NumPy."""

import argparse

from minitransformer.cli.options import existing_work_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="WORK_FOLDER", help="its files are run, to check them")
    parser.add_argument("--out", required=True, metavar="DIR", help="no file in it is overwritten")


def run(args: argparse.Namespace) -> int:
    from minitransformer.course.exporting.project import export_work

    export_work(existing_work_folder(args.folder), args.out)
    return 0
