"""log.jsonl: one line of JSON for each step."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, BinaryIO

from minitransformer.config_rules import Rule, checked

Row = dict[str, Any]  # one line of the log

MAX_ROW_BYTES = 20_000_000
NUMBER = Rule("a number", float, lambda _: True)
ALWAYS = ("loss", "tokens", "seconds")


def to_lines(rows: Iterable[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode("utf-8")


def read_rows(file: BinaryIO) -> Iterator[Row]:
    """Each row in turn. A damaged one raises ValueError, and nothing after it is read."""
    step = 0
    for number in count(1):
        line = file.readline(MAX_ROW_BYTES)
        if not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES:
            return  # a kill can leave half a line
        try:
            row = json.loads(line)
            step = _checked_step(row, after=step)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(f"line {number} is not a row of the log") from error
        yield row


def _checked_step(row: Row, after: int) -> int:
    for key in (*ALWAYS, "lr", "grad_norm"):
        if key in ALWAYS or key in row:
            checked(key, row[key], NUMBER)
    for key in ("valid_loss", "valid_accuracy"):  # these may be NaN, just before a run diverges
        if not isinstance(row.get(key, 0.0), float):
            raise TypeError(key)
    samples = row.get("samples", [])
    if not all(isinstance(text, str) for sample in samples for text in dict.values(sample)):
        raise TypeError("samples")
    return checked("step", row["step"], Rule("a later step", int, lambda step: step > after))
