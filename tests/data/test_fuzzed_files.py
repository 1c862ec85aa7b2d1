"""Whatever is in a file, the reader gives clean pairs or a message that names it."""

import gzip
from pathlib import Path

from minitransformer.data import ReadOptions, normalise, read_pairs
from minitransformer.errors import InputError
from tests.data.test_reader import LAYOUTS
from tests.fuzzing import cases, mutated, require_some_accepted

SAMPLES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("inputs/*/*"))]
SAMPLES += [text.encode() for text in LAYOUTS.values()]
ENCODINGS = ["cp1252", "utf-16", "utf-16-le", "utf-32", "gbk", "shift_jis", "utf-8-sig", "utf-7"]
COLUMNS = ["2,1", "1,3", "en,de", "German,English", "-1,2"]


def test_mutated_files(tmp_path):
    accepted = []
    for label, rng in cases(default=500):
        paths = []
        for side in range(rng.choice([1, 1, 1, 1, 2])):
            content = mutated(rng.choice(SAMPLES), rng)
            paths.append(
                tmp_path / f"pairs{side}.{rng.choice(['txt', 'txt', 'csv', 'tsv', 'json'])}"
            )
            paths[-1].write_bytes(gzip.compress(content) if rng.random() < 0.05 else content)
        options = ReadOptions(
            encoding=rng.choice(ENCODINGS) if rng.random() < 0.15 else None,
            columns=rng.choice(COLUMNS) if rng.random() < 0.2 else None,
            max_line_chars=rng.choice([30, *[100_000] * 9]),
        )
        try:
            reading = read_pairs(paths[0] if len(paths) == 1 else tuple(paths), options)
        except InputError as error:
            assert str(tmp_path) in str(error), label
            accepted.append(False)
        except Exception as error:
            raise AssertionError(label) from error
        else:
            texts = [text for pair in reading.pairs for text in pair]
            assert texts and all(text and text == normalise(text) for text in texts), label
            "".join(texts + reading.notes).encode("utf-8")  # raises for half a character
            accepted.append(True)
    require_some_accepted(accepted)
