"""The measured numbers behind the docs' tables: benchmarks/results/TABLE.jsonl.

Each line is one measurement: its `row`, its `numbers`, and the `command` and `machine` that gave
them. A figure that no machine affects, or somebody else's, has a `source` in place of those two.
A `copied` line was taken from the docs' text, so its numbers are rounded and its command follows
their description. Several lines may fill different columns of one row.
"""

import argparse
import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"

# A number, one for each seed, or a summary: {"mean", "sd"} or {"median", "low", "high"}.
Value = float | list[float] | dict[str, float]
Entry = dict[str, Any]


def read(table: str, folder: Path = RESULTS) -> list[Entry]:
    path = folder / f"{table}.jsonl"
    return [*map(json.loads, path.read_text("utf-8").splitlines())] if path.exists() else []


def write(table: str, new: Entry, folder: Path) -> None:
    """Replace the numbers that were measured again. Other numbers and the rows' order stay."""
    entries = [*read(table, folder), new]
    order = [entry["row"] for entry in entries]
    for old in entries[:-1]:
        if old["row"] == new["row"]:
            old["numbers"] = {k: x for k, x in old["numbers"].items() if k not in new["numbers"]}
    entries.sort(key=lambda entry: order.index(entry["row"]))
    lines = [json.dumps(x, ensure_ascii=False) + "\n" for x in entries if x["numbers"]]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{table}.jsonl").write_bytes("".join(lines).encode())


@dataclass(frozen=True)
class Recorder:
    """Prints each measurement, and stores it if there is a `folder`."""

    command: str
    machine: str
    folder: Path | None

    def __call__(self, table: str, row: object, **numbers: Value) -> None:
        text = json.dumps(numbers, default=float)  # NumPy's numbers too
        numbers = json.loads(text, parse_float=lambda x: float(f"{float(x):.7g}"))
        print(f"{table}, {row}:", *(f"{k}={x}" for k, x in numbers.items()), flush=True)
        if self.folder:
            origin = {"command": self.command, "machine": self.machine}
            write(table, {"row": str(row), "numbers": numbers, **origin}, self.folder)


def parse(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Recorder]:
    """A script's arguments, with --store added to them, and the recorder for its results."""
    from benchmarks.contest import machine  # here, so that reading the store needs no NumPy

    about = "keep the results, by default in benchmarks/results"
    parser.add_argument(
        "--store", nargs="?", type=Path, const=RESULTS, metavar="FOLDER", help=about
    )
    args = parser.parse_args()
    record = Recorder(shlex.join(["python", *sys.orig_argv[1:]]), machine(), args.store)
    print(record.machine)
    return args, record
