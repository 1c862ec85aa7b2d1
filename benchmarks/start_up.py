"""What comes before the first step, importing and learning BPE: python -m benchmarks.start_up"""

import argparse
import subprocess
import sys
import time
import tracemalloc
from statistics import median

from benchmarks.store import parse
from minitransformer.data import Vocabulary, load_corpus

MERGES = 8000
TIME_IMPORT = (
    "import numpy, time; started = time.perf_counter(); import minitransformer; "
    "print(time.perf_counter() - started)"
)


def learning_cost(texts: list[str], size: int) -> tuple[float, float]:
    """Seconds, and peak megabytes from a second run, since tracing memory is slow."""
    started = time.perf_counter()
    Vocabulary.learn(texts, size)
    seconds = time.perf_counter() - started
    tracemalloc.start()
    Vocabulary.learn(texts, size)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return seconds, peak


def rotated(texts: list[str], places: int) -> list[str]:
    """The texts with each letter moved along the alphabet, so that the words are new ones."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    table = str.maketrans(letters, letters[places:] + letters[:places])
    return [text.translate(table) for text in texts]


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    imports = [
        float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])) for _ in range(9)
    ]
    record("times", "import", seconds=median(imports))

    texts = [text for pair in load_corpus("multi30k").train for text in pair]
    beyond_ascii = {character for text in texts for character in text if not character.isascii()}
    size = 3 + 256 + len(beyond_ascii) + MERGES
    corpora = {
        "Multi30k": texts,
        # Real text lies between these two: at ten times its length, most of its words are repeats.
        "ten times the text": texts * 10,
        "ten times the text and the distinct words": [
            text for i in range(10) for text in rotated(texts, i)
        ],
    }
    for name, corpus in corpora.items():
        seconds, peak = learning_cost(corpus, size)
        record("bpe", name, seconds=seconds, peak_mb=peak)


if __name__ == "__main__":
    main()
