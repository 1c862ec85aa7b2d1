"""Does a sparse network need its early weights? python -m benchmarks.questions.lottery"""

import argparse

from benchmarks.questions.common import default_runs, publish, series
from benchmarks.store import parse
from minitransformer import experiments


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    curve = experiments.lottery_curve(default_runs(), beam=1, keep=(0.25, 0.1))
    for keep, lines in series(curve, "exact").items():
        record("lottery", f"{keep:.0%}", **({"pruned": lines["pruned"]} if keep == 1 else lines))
    publish(curve.plot("exact"), "lottery")


if __name__ == "__main__":
    main()
