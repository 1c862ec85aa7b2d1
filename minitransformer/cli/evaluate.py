"""Score a trained run with BLEU and chrF."""

import argparse
import json
from dataclasses import asdict

from minitransformer.cli.options import (
    add_alpha_option,
    add_reading_options,
    add_run_options,
    data_source,
    note,
    open_run,
    reading_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    default = "default: a named corpus's test split, else the run's validation pairs"
    parser.add_argument("data", nargs="*", metavar="DATA", help=default)
    parser.add_argument("--split", choices=("valid", "test"), help="of a named corpus")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
    add_alpha_option(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    from minitransformer.data import ReadOptions

    with open_run(args) as translator:
        options = ReadOptions(**reading_options(args))
        pairs, notes = translator.held_out(data_source(args.data), args.split, options)
        note("\n".join(notes))
        scores = translator.score(pairs, args.beam, args.alpha)
    numbers = asdict(scores)
    if numbers.pop("note") and args.json:
        note(scores.note)
    print(json.dumps(numbers) if args.json else scores)
    return 0
