"""Dot product or additive, and when does √K matter? python -m benchmarks.questions.attention"""

import argparse

from benchmarks.questions.common import grid, publish
from benchmarks.store import parse
from minitransformer.experiments.figures import dots

WIDTH = 64


def main() -> None:
    _, record = parse(argparse.ArgumentParser(description=__doc__))
    rows = [
        *grid("scale", {"heads": [1, 16], "attention": ["scaled_dot", "dot"]}).rows,
        *grid("attention", {"attention": ["scaled_dot", "additive"]}).rows,
    ]
    shares: dict[str, list[float]] = {}
    for row in sorted(rows, key=lambda row: row.get("heads", 4)):
        label = f"K = {WIDTH // row.get('heads', 4)}, {row['attention']}"
        shares.setdefault(label, []).append(row["exact"])
    for heads in (1, 4, 16):
        width = WIDTH // heads
        labels = {kind: f"K = {width}, {kind}" for kind in ("scaled_dot", "dot", "additive")}
        exact = {kind: shares[label] for kind, label in labels.items() if label in shares}
        record("scaling", f"{heads} × {width}", **exact)
    caption = "Mean ± standard deviation. Small dots are seeds."
    publish(dots([*shares], {"exactly right": [*shares.values()]}, caption, ()), "attention")


if __name__ == "__main__":
    main()
