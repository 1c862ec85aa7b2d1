"""JSON and JSON Lines as a table, with a column for each key."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from minitransformer.data.reading.delimited import Row
from minitransformer.data.reading.headers import SIDES, role
from minitransformer.errors import InputError
from minitransformer.progress import tracked

MAX_COLUMNS = 100
SUFFIXES = ("json", "jsonl", "ndjson")

Record = dict[tuple[str, ...], str]  # {"translation": {"en": "Hi"}} has ("translation", "en")


def _parsed(text: str) -> Any:
    """An object or an array, or else None."""
    try:
        value = json.loads(text, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def is_json(text: str, suffix: str) -> bool:
    """By its name, or by strings in brackets: `[1,2]` may be a row of a table."""
    first = text.lstrip().partition("\n")[0]
    parts = (first, text) if first[:1] in "{[" else ()
    return suffix in SUFFIXES or any('"' in part and _parsed(part) for part in parts)


def json_table(text: str, name: str) -> tuple[list[str], list[Row], bool]:
    """The columns' names, the rows, and whether a row's line is only its number."""
    numbered: list[tuple[int, Record]] = []
    try:
        if (document := _parsed(text)) is not None:
            numbered += enumerate(_records(document), 1)
        else:
            for number, line in enumerate(tracked(text.split("\n"), "Reading"), 1):
                if line.strip() and (value := _parsed(line)) is None:
                    raise InputError(
                        f"{name}, line {number}: not a JSON Lines record, and the file is not one "
                        'JSON value. Write {"en": "Hello.", "de": "Hallo."} on each line.'
                    )
                numbered += [(number, record) for record in _records(value)] if line.strip() else []
    except RecursionError:
        raise InputError(f"{name} is nested too deeply. Write one record for each pair.") from None

    # The fullest and commonest layout gives the order: a record that lacks a key cannot.
    layouts = Counter(tuple(record) for _, record in numbered)
    ranked = sorted(layouts, key=lambda layout: (-len(layout), -layouts[layout]))
    paths = list(dict.fromkeys(path for layout in ranked for path in layout))
    if len(paths) > MAX_COLUMNS:
        raise InputError(f"{name} has {len(paths):,} different keys. Write a record for each pair.")
    last_keys = Counter(path[-1] for path in paths)
    names = [path[-1] if last_keys[path[-1]] == 1 else ".".join(path) for path in paths]
    rows = [Row(number, [record.get(path, "") for path in paths]) for number, record in numbered]
    return names, rows, document is not None


def _records(value: Any, path: tuple[str, ...] = ()) -> Iterator[Record]:
    """One for each pair in `value`. Keys that stand beside a list of pairs only describe it."""
    lists = list(_lists_of_pairs(value, path))
    for place, items in lists:
        for item in tracked(items, "Reading") if len(items) > 10_000 else items:
            yield from _records(item, place)
    if not lists:
        yield dict(_leaves(value, path))


def _lists_of_pairs(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list]]:
    if isinstance(value, list) and value and all(isinstance(x, dict | list) for x in value):
        # In [{"role": ..., "content": ...}, ...] an item is one side of a pair, not a pair.
        texts = ({key for key, _ in _leaves(x, ()) if role(key[-1]) != "extra"} for x in value)
        if not path and len(value) > 2 or any(len(keys) > 1 for keys in texts):
            yield path, value
    elif isinstance(value, dict) and sum(role(key) in SIDES for key in value) < 2:
        for key, inner in value.items():
            yield from _lists_of_pairs(inner, (*path, key))


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, value if isinstance(value, str) else ""
