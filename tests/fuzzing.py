"""Seeded damage to bytes. FUZZ=N makes each fuzzer try N cases, and FUZZ_SEED=N try other ones."""

import os
import random

FRAGMENTS = [
    *(text.encode() for text in '\t\n\r",; {}[]:\\#=-.09e\0\ufeff\u2028\x85²茶'),
    *[b'""', b"\r\n", b"\xff", b"\xff\xfe", b"\x1f\x8b", b"\\ud800", b"null", b"NaN", b"1e999"],
    *[b"en", b"de", b"id", b"sep=;\n", b"#deck column:0\n", b'{"a":"b"}', b"9" * 5000, b"[" * 3000],
]


def cases(default):
    """A label and a generator for each case. FUZZ=1 with the label repeats that case alone."""
    first = int(os.environ.get("FUZZ_SEED", 0))
    for seed in range(first, first + int(os.environ.get("FUZZ", default))):
        yield f"FUZZ=1 FUZZ_SEED={seed}", random.Random(seed)


def require_some_accepted(accepted):
    """A reader that refused everything would pass every other test of a fuzzer."""
    if len(accepted) >= 25:  # not when one case is repeated alone
        assert len(accepted) / 10 <= sum(accepted) < len(accepted)


def mutated(content, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.choice([0, len(content), *(rng.randint(0, len(content)) for _ in range(8))])
        end = start + rng.choice([0, 1, 1, 3, 20, len(content)])
        piece, fragment = content[start:end], rng.choice(FRAGMENTS)
        if rng.random() < 0.1:
            content = content.replace(piece[:1] or b"\n", fragment[:20])
        else:
            middle = rng.choice([b"", piece * 2, rng.randbytes(1), fragment, fragment + piece])
            content = content[:start] + middle + content[end:]
    return content
