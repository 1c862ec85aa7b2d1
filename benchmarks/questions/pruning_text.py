"""Which heads can a translator spare? python -m benchmarks.questions.pruning_text RUN"""

import argparse

import minitransformer as mt
from benchmarks.questions.common import publish, series
from benchmarks.store import parse
from minitransformer import experiments
from minitransformer.experiments.measuring import chosen_pairs

MEASURED, SCORED = 200, 100  # validation pairs; none does both jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN")
    args, record = parse(parser)
    run = mt.load(args.run, "cpu", 1)
    pairs = chosen_pairs(run, MEASURED + SCORED)
    measured, scored = pairs[:MEASURED], pairs[MEASURED:]
    for block, scores in experiments.head_scores(run, scored).items():
        print(f"{block:28}{scores.round(2)}")
    curve = experiments.head_curve(run, measured, 1, score_on=scored, random_orders=2)
    sizes = series(curve, "parameters")
    for heads, lines in series(curve, "bleu").items():
        record("head-pruning", heads, parameters=sizes[heads]["scored"], **lines)
    publish(curve.plot(), "head-pruning-multi30k")


if __name__ == "__main__":
    main()
