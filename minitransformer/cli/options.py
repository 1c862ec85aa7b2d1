"""Options that several commands share."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from minitransformer.backend import choose_device
from minitransformer.backend.devices import DEVICES
from minitransformer.config_rules import COUNT, checked
from minitransformer.data.reading.options import CHOICES
from minitransformer.errors import InputError
from minitransformer.files import expanded
from minitransformer.progress import NOTES

DATA_HELP = (
    "a name (the synthetic copy, reverse, sort, dates, phrasebook and retrieval; multi30k, "
    "multi30k:de-en, multi30k-tok, wmt14-sample; the text shakespeare), a file of pairs, two "
    "line-aligned files, or with --task language any text file"
)
SEARCH = {"beam": 5, "alpha": 1.0, "max_beam": None}  # the defaults of a translator's options
MODELS = {  # what each task makes, and the command that uses it
    "translation": ("a translator", "translate"),
    "language": ("a language model", "generate"),
}


def note(text: str) -> None:
    print(text, file=NOTES)


def show_written(files: Iterable[tuple[Path, bool]]) -> None:
    for path, written in files:
        print(f"wrote {path}" if written else f"left  {path} as it is")


def add_roster_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--roster", metavar="FILE", type=Path, help=purpose)
    parser.add_argument("--id-column", metavar="NAME", help="the roster's column of ids")


def roster_file(args: argparse.Namespace) -> Path | None:
    if args.id_column and not args.roster:
        raise InputError("--id-column names a column of the roster. Add --roster FILE.")
    return args.roster and args.roster.expanduser()


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=DEVICES, default="auto", help="auto takes a GPU if one works"
    )
    parser.add_argument(
        "--threads", type=int, metavar="N", help="cores to use; default: all, up to 8"
    )


def add_reading_options(parser: argparse.ArgumentParser, pairs: bool = True) -> None:
    group = parser.add_argument_group("reading files")
    group.add_argument(
        "--encoding", metavar="NAME", help="such as cp1252; default: UTF-8 or UTF-16"
    )
    group.add_argument("--max-line-chars", type=int, metavar="N", help="raise the limit on a line")
    if pairs:
        group.add_argument("--columns", metavar="A,B", help="source and target, by name or number")
        for name, choices in CHOICES.items():
            group.add_argument(f"--{name}", choices=choices, help="for a file that leaves it open")
        group.add_argument(
            "--max-corpus-mb", type=int, metavar="N", help="raise the limit on a file"
        )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    names = ("encoding", "columns", "max_line_chars", "max_corpus_mb", *CHOICES)
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}


def data_source(words: list[str] | None) -> Any:
    """None, one name or file, or a tuple of two files."""
    if words and len(words) > 2:
        raise InputError(
            f"DATA is a name, one file or two files, not {len(words)}: {' '.join(words)}"
        )
    return None if not words else words[0] if len(words) == 1 else tuple(words)


def add_work_option(parser: argparse.ArgumentParser) -> None:
    text = "use your parts from the course, which runs the files in this work folder"
    parser.add_argument("--work", metavar="FOLDER", help=text)


def existing_work_folder(name: str) -> Path:
    if not os.path.isdir(path := expanded(name)):
        raise InputError(
            f"There is no work folder {name}. Name the folder in which the lessons keep your work. "
            "It is usually my_work, beside the notebooks."
        )
    return Path(path)


@contextmanager
def using_work(
    work: str | None, run: str | None, resuming: bool = False, pretrained: bool = False
) -> Iterator[None]:
    """Put the parts in `work` in force: those of `run`, or for a new run all that have passed.

    Whatever is printed inside the block goes to standard error, and so is kept out of the results.
    """
    if work is None:
        yield
        return
    from minitransformer.course.student.parts import parts_in, parts_of_run

    folder = existing_work_folder(work)
    with (
        redirect_stdout(sys.stderr),
        parts_in(folder, pretrained)
        if pretrained or run is None
        else parts_of_run(folder, run, resuming),
    ):
        yield


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """For the commands that use a trained run."""
    parser.add_argument("run", metavar="RUN", help="the folder that train made, or hf:NAME")
    parser.add_argument("--max-length", type=int, metavar="N", help="the most tokens read at once")
    add_work_option(parser)
    add_device_options(parser)


def add_beam_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--beam", type=int, default=5, metavar="N", help="1 is greedy; default: 5")
    parser.add_argument("--max-beam", type=int, metavar="N", help="raise the limit on --beam")
    add_prefix_option(parser)


def add_prefix_option(parser: argparse.ArgumentParser) -> None:
    text = 'goes before each sentence; for T5, the default is "translate English to German:"'
    parser.add_argument("--prefix", metavar="TEXT", help=text)


def add_task_option(parser: argparse.ArgumentParser) -> None:
    text = "language learns to continue a plain text; default: translation, but for shakespeare"
    parser.add_argument("--task", choices=MODELS, help=text)


def add_alpha_option(parser: argparse.ArgumentParser) -> None:
    text = "a hypothesis scores log-probability / length^A; default: 1"
    parser.add_argument("--alpha", type=float, default=1.0, metavar="A", help=text)


@contextmanager
def open_run(args: argparse.Namespace, task: str | None = None) -> Iterator[Any]:
    """The run's translator or language model. With a `task`, the other one is refused."""
    from minitransformer.pretrained.hub import is_pretrained
    from minitransformer.tasks.choosing import config_of, load

    with using_work(args.work, args.run, pretrained=is_pretrained(args.run)):
        own = config_of(args.run).task
        kind, command = MODELS[own]
        if task not in (None, own):
            raise InputError(
                f"{args.run} is {kind}, not {MODELS[task][0]}. Use `minitransformer {command}`."
            )
        for name, default in SEARCH.items() if own == "language" else ():
            if getattr(args, name, default) != default:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} is for translators, and {args.run} is {kind}.")
        device = choose_device(args.device)
        run = load(args.run, device.name, args.threads, getattr(args, "prefix", None))
        if getattr(args, "max_beam", None) is not None:
            run.max_beam = checked("--max-beam", args.max_beam, COUNT)
        if args.max_length is not None:
            run.max_length = checked("--max-length", args.max_length, COUNT)
        note(f"Device: {device.description}")
        if getattr(run, "prefix", ""):
            note(f"Prefix: {run.prefix}")
        yield run
