"""Record the scores of finished runs: python -m benchmarks.folders TABLE FOLDER... --command TEXT

With --row, the folders are run folders, one for each seed, and fill that row. Without it, each is
the --out of `ablate`, and its results.csv gives a row for each value that was varied. Run this on
the machine that trained them.
"""

import argparse
import csv
from dataclasses import asdict, replace
from pathlib import Path

import minitransformer as mt
from benchmarks.layouts import LAYOUTS
from benchmarks.store import Value, parse
from minitransformer.data import ReadOptions
from minitransformer.experiments.tables import MEASURES
from minitransformer.nn.state import size_of


def of_run(folder: Path, splits: list[str]) -> dict[str, float]:
    """Its size and length, and what `evaluate` gives, under names such as valid_bleu."""
    run = mt.load(folder)
    numbers = {"parameters": size_of(run.model), "steps": run.log[-1]["step"]}
    numbers |= {name: run.log[-1][name] for name in ("tokens", "seconds")}
    for split in splits:
        scores = asdict(run.score(run.held_out(None, split, ReadOptions())[0]))
        numbers |= {f"{split}_{name}": scores[name] for name in MEASURES if name in scores}
    return numbers


def of_ablation(folder: Path) -> dict[str, dict[str, Value]]:
    """For each row, the means and spreads, under names such as multi30k_bleu."""
    rows: dict[str, dict[str, Value]] = {}
    for line in csv.DictReader((folder / "results.csv").read_text("utf-8").splitlines()):
        varied = [*line.values()][: [*line].index("runs")]
        numbers = rows[", ".join(varied)] = {}
        for name in filter(line.get, MEASURES):  # a row whose runs all diverged has none
            mean, sd = float(line[name]), line[f"{name}_sd"]
            numbers[f"{line['data']}_{name}"] = {"mean": mean, "sd": float(sd)} if sd else mean
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=LAYOUTS, metavar="TABLE")
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--command", required=True, help="the command that made the folders")
    parser.add_argument("--row")
    parser.add_argument("--test", action="store_true", help="also score runs on the test split")
    args, record = parse(parser)
    record = replace(record, command=args.command)
    if args.row:
        runs = [of_run(x, ["valid", "test"] if args.test else ["valid"]) for x in args.folders]
        return record(args.table, args.row, **{key: [run[key] for run in runs] for key in runs[0]})
    for folder in args.folders:
        if not (folder / "results.csv").exists():
            parser.error(f"{folder} has no results.csv. If it is a run folder, give --row.")
        for row, numbers in of_ablation(folder).items():
            record(args.table, row, **numbers)


if __name__ == "__main__":
    main()
