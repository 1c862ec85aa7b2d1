"""Does signed attention waste less weight? python -m benchmarks.questions.distractors"""

import argparse

from benchmarks.questions.common import grid, publish
from benchmarks.store import parse
from minitransformer.experiments import distraction
from minitransformer.experiments.figures import dots

KINDS, SENTENCES = ("scaled_dot", "signed"), 50


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    # The short runs of the other questions learn next to nothing of this task.
    table = grid("retrieval", {"attention": KINDS}, "retrieval", steps=1000, batch_tokens=512)
    results = {}
    for kind in KINDS:
        seeds = [distraction(run, SENTENCES, 1) for run in table.load("cpu", 1, attention=kind)]
        results[kind] = {key: [seed[key] for seed in seeds] for key in seeds[0]}
        results[kind]["exact"] = [row["exact"] for row in table.rows if row["attention"] == kind]
        record("distractors", kind, **results[kind])
    titles = {"exact": "exactly right", "distractors": "on distractors", "answers": "on answers"}
    panels = {title: [results[kind][key] for kind in KINDS] for key, title in titles.items()}
    caption = "Shares of the sentences, and of the cross-attention's weight. Three seeds."
    publish(dots(KINDS, panels, caption, from_zero=()), "distractors")


if __name__ == "__main__":
    main()
