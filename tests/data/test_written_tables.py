"""What csv.writer and json write is read back as the same pairs, or refused: never as others.

The cases come from Python's own seeded generator. FUZZ=100000 is the long form.
"""

import csv
import io
import json

from minitransformer.data import normalise, read_pairs
from minitransformer.errors import InputError
from tests.fuzzing import cases

PIECES = [
    *'"""",,;;\t\t\n\r   #\'\\{}[]:=<>.!?-01aZü茶😀\ufeff\u2028\x85\xa0\x0b\x1c\u0301',
    *['""', '","', '";"', '"\t"', "\r\n", ", ", "; ", "sep=;", "#html:true", '{"a":"b"}', "null"],
    *["Yes", "he said", "Hund", "it is cold", "1950-05-01", "NA"],
]
HEADERS = [("en", "de"), ("source", "target"), ("English", "Zulu"), ("eng", "swa")]
KINDS = [(",", "csv"), (";", "csv"), ("\t", "tsv"), ("", "json"), ("", "jsonl")]


def random_table(rng):
    """Each table has a few favourite pieces, so that its rows are often odd in the same way."""
    pieces = rng.sample(PIECES, rng.choice([2, 4, 8, len(PIECES)]))

    def piece():
        return rng.choice(pieces) if rng.random() < 0.95 else chr(rng.randint(1, 0xD7FF))

    def cell():
        return "".join(piece() for _ in range(rng.choice([0, 1, 2, 3, 3, 5, 8, 20])))

    return [(cell(), cell()) for _ in range(rng.choice([1, 1, 2, 3, 5, 12]))]


def written(rows, header, separator, suffix, rng):
    if separator:
        text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=separator, quoting=quoting)
        writer.writerows([header, *rows] if header else rows)
        return text.getvalue()
    records = [dict(zip(header, row, strict=True)) for row in rows] if header else rows
    options = {"ensure_ascii": rng.random() < 0.5}
    if suffix == "jsonl":
        return "".join(json.dumps(record, **options) + "\n" for record in records)
    whole = rng.choice([records, {"data": records}])
    return json.dumps(whole, indent=rng.choice([None, 1]), **options)


def test_a_written_table_gives_its_own_pairs_or_a_refusal(tmp_path):
    total = refused = 0
    for label, rng in cases(default=2000):
        rows, (separator, suffix) = random_table(rng), rng.choice(KINDS)
        text = written(rows, rng.choice([None, rng.choice(HEADERS)]), separator, suffix, rng)
        path = tmp_path / f"pairs.{suffix}"
        path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
        expected = [pair for row in rows if all(pair := tuple(map(normalise, row)))]
        total += 1
        try:
            assert read_pairs(path).pairs == expected, f"{label}: {text!r}"
        except InputError:
            refused += bool(expected)
    print(f"{refused:,} of {total:,} were refused although they have pairs.")
    assert refused <= 1 + total / 50
