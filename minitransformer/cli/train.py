"""Train a translator or a language model, or go on with a run that was stopped."""

import argparse
import sys
from typing import Any

from minitransformer.cli.options import (
    DATA_HELP,
    add_device_options,
    add_prefix_option,
    add_reading_options,
    add_task_option,
    add_work_option,
    data_source,
    reading_options,
    using_work,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="*", metavar="DATA", help=DATA_HELP)
    add("--out", metavar="RUN", help="the folder to make; default: a new one in runs/")
    add(
        "--overwrite",
        action="store_true",
        help="replace the run that is there, once this one has saved",
    )
    add("--resume", metavar="RUN", help="go on from this run's last save")
    add("--from", dest="start_from", metavar="RUN|hf:NAME", help="fine-tune this model")
    add("--lora", type=int, metavar="RANK", help="with --from: train only adapters of this rank")
    add_prefix_option(parser)
    add("--stop-after", type=int, metavar="N", help="pause after N more steps; the schedule stays")
    add("--save-every", type=float, default=60, metavar="SECONDS", help="default: 60")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--no-tf32", dest="tf32", action="store_false", help="full float32 products on any GPU")
    add("--quiet", action="store_true", help="show no progress")
    add_work_option(parser)
    add_training_options(parser)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_task_option(parser)
    add("--valid", nargs="+", metavar="DATA", help="default: held out from the training data")
    add(
        "--preset",
        metavar="NAME",
        help="toy (for synthetic tasks), quick (for real pairs), gpt (for a language model), "
        "modern, modern-long, tiny, base, or for --from finetune and lora",
    )
    add("--set", action="append", metavar="KEY=VALUE", help="change a setting, such as heads=2")
    length = parser.add_mutually_exclusive_group().add_argument
    length("--epochs", type=float, metavar="N", help="train for N passes over the data,")
    length("--steps", type=int, metavar="N", help="or for N updates,")
    length("--minutes", type=float, metavar="M", help="or for about M minutes")
    add_device_options(parser)
    add_reading_options(parser)


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    names = ("task", "preset", "set", "epochs", "steps", "minutes", "device", "threads")
    options = {name: getattr(args, name) for name in names}
    return {"valid": data_source(args.valid), **options, **reading_options(args)}


def run(args: argparse.Namespace) -> int:
    from minitransformer.parallel.mpi import run_on_ranks
    from minitransformer.training import train

    names: tuple[str, ...]
    names = ("out", "overwrite", "resume", "stop_after", "save_every", "seed", "tf32", "quiet")
    names += ("start_from", "lora", "prefix")
    options = {name: getattr(args, name) for name in names} | training_options(args)
    results = sys.stdout

    def lead(ranks: Any) -> None:
        print(train(data_source(args.data), **options, workers=ranks).path, file=results)

    with using_work(args.work, args.resume, resuming=True, pretrained=bool(args.start_from)):
        run_on_ranks(lead, args.device, args.threads, args.tf32)
    return 0
