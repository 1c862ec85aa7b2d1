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

Keys = tuple[str, ...]
Record = dict[Keys, str]  # {"translation": {"en": "Hi"}} has ("translation", "en")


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
    document = _parsed(text)
    try:
        whole = enumerate(_records(document, (), is_document=True), 1)
        numbered = list(_json_lines(text, name) if document is None else whole)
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


def _json_lines(text: str, name: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(tracked(text.split("\n"), "Reading"), 1):
        if (value := _parsed(line)) is not None:
            yield from ((number, record) for record in _records(value, ()))
        elif line.strip():
            raise InputError(
                f"{name}, line {number}: not a JSON Lines record, and the file is not one JSON "
                'value. Write {"en": "Hello.", "de": "Hallo."} on each line.'
            )


def _records(value: Any, path: Keys, is_document: bool = False) -> Iterator[Record]:
    """`value` is one record, or else it only describes the lists of records that it holds."""
    lists = dict(_lists_of_records(value, path))
    if lists and not is_document:
        keys = {key for key, _ in _leaves(value, path) if role(key[-1]) != "extra"}
        inner = {key for key in keys if any(key[: len(place)] == place for place in lists)}
        if len(own := keys - inner) > 1 and (_has_sides(own) or not _has_sides(inner)):
            lists = {}  # such as a pair with a list of its named entities
    for place, items in lists.items():
        for item in tracked(items, "Reading") if is_document else items:
            yield from _records(item, place)
    if not lists:
        yield dict(_leaves(value, path))


def _has_sides(keys: set[Keys]) -> bool:
    return sum(role(name) in SIDES for name in {key[-1] for key in keys} - {"id"}) > 1


def _lists_of_records(value: Any, path: Keys) -> Iterator[tuple[Keys, list]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lists_of_records(inner, (*path, key))
    elif isinstance(value, list) and all(isinstance(x, dict | list) for x in value):
        texts = (sum(role(key[-1]) != "extra" for key, _ in _leaves(x, ())) for x in value)
        if any(count > 1 for count in texts):  # {"role": ..., "content": ...} is half of a pair
            yield path, value


def _leaves(value: Any, path: Keys) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, value if isinstance(value, str) else ""
