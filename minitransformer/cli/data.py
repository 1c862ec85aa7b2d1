"""Show what is read from a corpus or from your files."""

import argparse
import sys
from statistics import median
from typing import Any

from minitransformer.cli.options import (
    DATA_HELP,
    add_reading_options,
    add_task_option,
    data_source,
    note,
    reading_options,
)
from minitransformer.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--dump", action="store_true", help="print the pairs as TSV, or the text")
    parser.add_argument("--split", choices=("train", "valid", "test"), help="of a named corpus")
    add_task_option(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    from minitransformer.data import ReadOptions, is_named, load_corpus, load_text, read_pairs
    from minitransformer.tasks.choosing import suggesting_language, task_for

    source, options = data_source(args.data), ReadOptions(**reading_options(args))
    if task_for(source, args.task) == "language":
        return _show_text(load_text(source, options=options), args.split, args.dump)
    if is_named(source):
        corpus = load_corpus(source, options=options)
        sizes = ", ".join(f"{len(getattr(corpus, s)):,} {s}" for s in ("train", "valid", "test"))
        pairs = corpus.split(args.split or ("train" if corpus.train else "test"))
        notes = [corpus.description, *corpus.notes, f"Splits: {sizes}."]
    elif args.split:
        raise InputError("--split is for a named corpus. Files are split by `train`.")
    else:
        with suggesting_language(args.task, source, options):
            reading = read_pairs(source, options)
        pairs, notes = reading.pairs, reading.notes

    if args.dump:
        note("\n".join(notes))
        sys.stdout.writelines(f"{first}\t{second}\n" for first, second in pairs)
        return 0
    print("\n".join([*notes, f"{len(pairs):,} pairs. The first are:"]))
    for first, second in pairs[:5]:
        print(f"    {first}\n -> {second}")
    for side, name in enumerate(("Source", "Target")):
        words = [len(pair[side].split()) for pair in pairs]
        characters = [len(pair[side]) for pair in pairs]
        print(f"{name} length: {_spread(words)} words, {_spread(characters)} characters")
    return 0


def _show_text(text: Any, split: str | None, dump: bool) -> int:
    parts = {None: text.train + text.valid, "train": text.train, "valid": text.valid}
    if split not in parts:
        raise InputError(f"A text has no {split} split. Choose train or valid.")
    part, notes = parts[split], [text.description, *text.notes]
    if dump:
        note("\n".join(notes))
        sys.stdout.write(part)
    else:
        size = f"{len(part):,} characters, of {len(set(part)):,} kinds. They begin:"
        print("\n".join([*notes, size, part[:300]]))
    return 0


def _spread(lengths: list[int]) -> str:
    return f"{min(lengths)} to {max(lengths)} (median {median(lengths):g})"
