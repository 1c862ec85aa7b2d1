"""What more cores give, and how near the limit that is: python -m benchmarks.cores [PRESET]...

A shared machine's speed drifts within a second. So the sides live in one process, and take turns
after a step or two, on the same batches. A rate is all of a side's work over all of its time.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.store import parse
from benchmarks.training import SETUPS, our_rounds, prepare
from minitransformer import Config
from minitransformer.backend.cores import thread_count
from minitransformer.backend.memory import keep_freed_memory
from minitransformer.data.batches import Batches
from minitransformer.parallel import Threads
from minitransformer.symbols import PAD


def matrix_products(threads: int) -> Iterator[float]:
    """Rounds of nothing but large float32 products: the machine's limit, in FLOP."""
    size, count = 1536, 2 * threads
    a = np.ones((size, size), np.float32)
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        while True:
            yield sum(pool.map(lambda _: 2 * size * (a @ a).size, range(count)))


def flop_per_token(config: Config, batches: Batches) -> float:
    """The linear layers' and the output's products for one target token, without padding.

    Each weight costs a multiplication and an addition forward, and twice that backward.
    """
    sources = sum(int((batch.source != PAD).sum()) for batch in batches.epoch())
    targets = sum(batch.tokens for batch in batches.epoch())
    square, feed_forward = config.width**2, 2 * config.width * config.feed_forward
    on_source = (
        config.encoder_layers * (4 * square + feed_forward) + config.decoder_layers * 2 * square
    )
    on_target = (
        config.decoder_layers * (6 * square + feed_forward) + config.vocab_size * config.width
    )
    return 6 * (on_source * sources / targets + on_target)


def measure(preset: str, cores: int, rounds: int) -> dict[str, float]:
    config, batches = prepare(preset)
    steps = max(SETUPS[preset][2] // 2, 1)
    sides = {
        "processes": our_rounds(config, batches, steps, cores),
        "one core": our_rounds(config, batches, steps, 1),
        "threads": our_rounds(config, batches, steps, cores, Threads),
        "products": matrix_products(cores),
        "products, one core": matrix_products(1),
    }
    for side in sides.values():
        next(side)  # to warm up
    work, seconds = Counter(), Counter()
    for number in range(rounds):
        for name in list(sides)[:: 1 if number % 2 else -1]:
            started = perf_counter()
            work[name] += next(sides[name])
            seconds[name] += perf_counter() - started
    for side in reversed(sides.values()):
        side.close()
    rate = {name: work[name] / seconds[name] for name in sides}
    return {
        "one_core": rate["one core"],
        "threads": rate["threads"] / rate["one core"],
        "processes": rate["processes"] / rate["one core"],
        "products": rate["products"] / rate["products, one core"],
        "of_the_limit": rate["processes"] * flop_per_token(config, batches) / rate["products"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(SETUPS)}")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--threads", type=int)
    args, record = parse(parser)
    keep_freed_memory()
    for preset in args.presets or ("toy", "quick", "tiny"):
        record("cores", preset, **measure(preset, thread_count(args.threads), args.rounds))


if __name__ == "__main__":
    main()
