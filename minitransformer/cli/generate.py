"""Continue a text with a trained language model."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from minitransformer.cli.options import add_run_options, note, open_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    add = parser.add_argument
    add("prompt", nargs="?", default="", metavar="PROMPT", help="default: the start of a line")
    add("--max-tokens", type=int, default=200, metavar="N", help="how many to write; default: 200")
    add("--temperature", type=float, default=1.0, metavar="T", help="0 is greedy; default: 1")
    add("--top-k", type=int, metavar="K", help="draw only from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="only from the fewest that add up to P")
    add("--seed", type=int, metavar="N", help="the same seed gives the same text")
    add("--chat", action="store_true", help="reply to PROMPT, or to each line of standard input")


def run(args: argparse.Namespace) -> int:
    results = sys.stdout
    with open_run(args, "language") as lm:
        sampling = args.temperature, args.top_k, args.top_p, args.seed

        def write(prompt: Any) -> str:
            pieces, text = lm.stream(prompt, args.max_tokens, *sampling, chat=args.chat), ""
            print("" if args.chat else prompt, end="", file=results)
            for piece in pieces:
                print(piece, end="", file=results, flush=True)
                text += piece
            print(file=results, flush=True)
            return text

        if args.prompt or not args.chat:
            write(args.prompt)
        else:
            lm.stream("Hello", 0, *sampling, chat=True)  # refuse now what would be refused later
            _converse(write)
    return 0


def _converse(reply: Callable[[Any], str]) -> None:
    from minitransformer.data import ReadOptions, read_lines

    if sys.stdin.isatty():
        note("Type a message, then Enter. Ctrl-C ends.")
    messages = []
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as source:
        for line in filter(str.strip, read_lines(source, "standard input", ReadOptions())):
            messages.append({"role": "user", "content": line})
            messages.append({"role": "assistant", "content": reply(messages)})
