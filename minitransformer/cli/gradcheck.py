"""Check the backward pass of every op, layer and model, or of your own."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME | FILE.py:CLASS",
        help="such as softmax, nn.LayerNorm, ops, my_ops.py:MySoftmax or hf:NAME (default: ours)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for the random inputs (default: 0)"
    )


def run(args: argparse.Namespace) -> int:
    from minitransformer.checking import CheckOptions
    from minitransformer.checking.table import print_table

    return 0 if print_table(args.names, CheckOptions(seed=args.seed)) else 1
