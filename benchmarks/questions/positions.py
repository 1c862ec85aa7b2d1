"""Which positions, and do they reach past the training? python -m benchmarks.questions.positions"""

import argparse
from string import ascii_lowercase

import numpy as np

from benchmarks.questions.common import exactly_right, grid, publish
from benchmarks.store import parse
from minitransformer.data import Pair
from minitransformer.experiments.figures import falling_lines

KINDS = ("sinusoidal", "learned", "rotary")
LENGTHS = (6, 8, 10, 11, 12, 14)  # `reverse` trains on 3 to 10 letters
SENTENCES = 100


def pairs_of(length: int) -> list[Pair]:
    rows = np.random.default_rng(length).choice(list(ascii_lowercase), (SENTENCES, length))
    return [(" ".join(row), " ".join(row[::-1])) for row in rows]


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    table, lines = grid("positions", {"positions": KINDS}), {}
    for kind in KINDS:
        seeds = table.load("cpu", 1, positions=kind)
        shares = [[exactly_right(run, pairs_of(length)) for run in seeds] for length in LENGTHS]
        by_length = dict(zip(LENGTHS, shares, strict=True))
        exact = [row["exact"] for row in table.rows if row["positions"] == kind]
        longer = {f"exact_{length}": x for length, x in by_length.items()}
        record("positions", kind, reverse_exact=exact, **longer)
        lines[kind] = [(length, np.mean(x), np.std(x, ddof=1)) for length, x in by_length.items()]
    caption = "Mean ± standard deviation over three seeds. Training ends at 10 letters."
    figure = falling_lines(lines, "letters to reverse", "exactly right", caption)
    figure.axes[0].invert_xaxis()
    publish(figure, "positions")


if __name__ == "__main__":
    main()
