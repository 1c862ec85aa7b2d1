"""Train a small English-to-German translator on a synthetic phrasebook, in about a minute."""

import argparse
import shutil
import sys
from pathlib import Path

from minitransformer.cli.options import add_device_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="RUN", help="the folder to make; default: runs/demo")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is there")
    add_device_options(parser)


def run(args: argparse.Namespace) -> int:
    from minitransformer.data.datasets.phrasebook import EXAMPLES
    from minitransformer.training.api import default_folder, train

    out = args.out or default_folder("demo", args.overwrite, ["phrasebook"])
    translator = train(
        "phrasebook", out=out, overwrite=args.overwrite, device=args.device, threads=args.threads
    )
    print("\nSentences of the synthetic phrasebook that it has never seen:\n")
    for sentence, translation in zip(EXAMPLES, translator.translate(EXAMPLES), strict=True):
        print(f"    {sentence}\n -> {translation}")
    scores = translator.evaluate()
    print(f"\nExactly right: {scores.exact:.1%} of {scores.sentences:,} held-out sentences.\n")
    program, folder = _program(), _quoted(str(out))
    print(
        "Try next:\n"
        f"  Open {Path(out, 'report.html')} in a browser, for the curves and the attention maps.\n"
        f"  Type sentences of your own:\n    {program} translate {folder}\n"
        "  See what each word attends to:\n"
        f'    {program} attention {folder} "{EXAMPLES[0]}" --out attention.html\n'
        f"  Train on real text (about five minutes):\n    {program} train multi30k"
    )
    return 0


def _program() -> str:
    """A command that works here, even if the virtual environment has not been activated."""
    if shutil.which("minitransformer"):
        return "minitransformer"
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    return f"{_quoted(str(python))} -m minitransformer"


def _quoted(path: str) -> str:
    return f'"{path}"' if " " in path else path
