"""Time and memory against the length of a sentence: python -m benchmarks.questions.cost

Every batch has as many tokens, so a cost that is linear in the length gives a level line.
"""

import argparse
import time
import tracemalloc

import numpy as np

from benchmarks.questions.common import publish
from benchmarks.store import parse
from minitransformer import plots
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.models import EncoderDecoder, build_model
from minitransformer.parallel import Threads
from minitransformer.symbols import END
from minitransformer.training import PRESETS

TOKENS, LENGTHS, VOCABULARY, ROUNDS = 512, (8, 32, 128, 512), 300, 3
VARIANTS = {
    "transformer": {},
    "recurrent": {"architecture": "recurrent"},
    "convolutional": {"architecture": "convolutional"},
    "additive attention": {"attention": "additive"},
}


def seconds(model: EncoderDecoder, length: int) -> float:
    """The CPU time of one pass, forward and backward."""
    ids = np.random.default_rng(0).integers(END + 1, VOCABULARY, (TOKENS // length, length + 1))
    started = time.process_time()
    model.loss(ids[:, 1:], ids).backward()
    return time.process_time() - started


def megabytes(model: EncoderDecoder, length: int) -> float:
    """The most that is allocated at once during such a pass."""
    tracemalloc.start()
    seconds(model, length)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def draw(costs: np.ndarray) -> None:
    lines = {name: (LENGTHS, y) for name, y in zip(VARIANTS, costs, strict=True)}
    labels = "tokens in a sentence", "relative CPU time for a token"
    publish(plots.lines(lines, *labels, log_x=True, log_y=True), "cost")


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    keep_freed_memory()
    toy = PRESETS["toy"].config.with_settings({"vocab_size": VOCABULARY})
    models = [build_model(toy.with_settings(settings)) for settings in VARIANTS.values()]
    with Threads(1):  # the models take turns, and the first round only warms up
        rounds = [[[seconds(m, n) for m in models] for n in LENGTHS] for _ in range(1 + ROUNDS)]
        memory = [[megabytes(model, length) for length in LENGTHS] for model in models]
    times = np.transpose(rounds[1:])  # (model, length, round)
    relative = np.median(times / times[0], axis=-1)
    for name, ratios, sizes in zip(VARIANTS, relative, memory, strict=True):
        numbers = {f"time_{n}": x for n, x in zip(LENGTHS, ratios, strict=True)}
        numbers |= {f"mb_{n}": x for n, x in zip(LENGTHS, sizes, strict=True)}
        record("cost", name, **numbers)
    growth = np.median(times[0], axis=-1) / np.median(times[0, 0])
    print("The transformer against itself at 8 tokens:", growth.round(2))
    draw(growth * relative)


if __name__ == "__main__":
    main()
