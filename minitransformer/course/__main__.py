"""Commands for those who write lessons. See docs/writing-lessons.md."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import Lesson, find_lesson, lessons
from minitransformer.course.authoring.vetting import add_folder
from minitransformer.course.publishing.notebooks import build, lesson_cells, with_seed, write_pack
from minitransformer.course.publishing.running import (
    execute,
    fetch_models,
    fill_with_solutions,
    require_lessons_extra,
    standard_error,
)
from minitransformer.course.publishing.site.build import write_site
from minitransformer.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser("python -m minitransformer.course", description=__doc__)
    parser.add_argument("command", choices=["build", "run", "pages"])
    parser.add_argument("numbers", metavar="LESSON", type=int, nargs="*", help="default: all")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for run")
    parser.add_argument("--with-work", action="store_true", help="run with every part written")
    parser.add_argument("--add", type=Path, metavar="FOLDER", help="a folder of your own lessons")
    parser.add_argument("--strict", action="store_true", help="for pages: a warning is an error")
    args = parser.parse_args()
    try:
        own = add_folder(args.add) if args.add else []
        chosen = [find_lesson(number) for number in args.numbers] or own or lessons()
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
        if args.command == "build":
            print(*(build(lesson, args.out or Path("lessons")) for lesson in chosen), sep="\n")
            return 0
        require_lessons_extra()
        if args.command == "pages":
            folder = args.out or Path("site")
            warnings = write_site(folder, chosen)
            print(folder / "index.html")
            return 1 if warnings and args.strict else 0
        runs = [run(lesson, s, args.with_work, args.out) for lesson in chosen for s in args.seeds]
        return 0 if all(runs) else 1
    except InputError as error:
        parser.error(str(error))


def run(lesson: Lesson, seed: int, with_work: bool, out: Path | None) -> bool:
    """Run the solved lesson with its claims, and report on it."""
    from nbclient.exceptions import CellExecutionError

    cells = with_seed(lesson_cells(lesson, solutions=True, claims=True), seed)
    if reason := fetch_models(cells):
        say(f"{lesson.name}, seed {seed}: SKIPPED the long cells. {reason}")
    with TemporaryDirectory() as folder:
        write_pack(lesson, Path(folder))
        if with_work:
            fill_with_solutions(Path(folder, "my_work"))
        try:
            notebook, seconds = execute(cells, Path(folder), skip_long=bool(reason))
        except CellExecutionError as error:
            say(f"{lesson.name}, seed {seed}: FAILED\n{error}")
            return False
    claims = "every other claim" if reason else "every claim"
    print(f"{lesson.name}, seed {seed}: {claims} holds; {seconds:.1f} s of CPU")
    for cell, text in standard_error(notebook):
        say(f"  cell [{cell.execution_count}] wrote to standard error: {text[:300]!r}")
    if out:
        (out / f"{lesson.name}_seed{seed}.ipynb").write_text(json.dumps(notebook), "utf-8")
    return True


if __name__ == "__main__":
    sys.exit(main())
