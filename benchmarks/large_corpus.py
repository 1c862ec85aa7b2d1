"""How long a large corpus takes to reach its first training step, and in how much memory.

    python -m benchmarks.large_corpus [--pairs 300000 | --language]

The text is made up. Its words follow Zipf's law with no last word, so the vocabulary keeps growing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.store import parse

LATIN = "etaoinshrdlcumwfgypbvkjxqzäöü"
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))
KINDS = {  # the letters, a word's fewest and most, and what stands between words
    "words with spaces": (LATIN, 2, 12, " "),
    "Chinese characters, no spaces": (HAN, 1, 3, ""),
    "Latin letters, no spaces": (LATIN, 2, 12, ""),
}


def sentences(count: int, kind: str, seed: int) -> list[str]:
    letters, fewest, most, between = KINDS[kind]
    random = np.random.default_rng(seed)
    lengths = random.integers(5, 26, count)
    ranks, places = np.unique(random.zipf(1.2, lengths.sum()), return_inverse=True)
    sizes = np.minimum(random.integers(fewest, most + 1, len(ranks)), fewest + ranks // 4)
    weights = 1 / np.arange(2, len(letters) + 2)
    spelling = "".join(random.choice(list(letters), sizes.sum(), p=weights / weights.sum()))
    words = np.array(
        [spelling[end - n : end] for n, end in zip(sizes, sizes.cumsum(), strict=True)], object
    )
    return [between.join(words[part]) + "." for part in np.split(places, lengths.cumsum()[:-1])]


def write_corpus(path: Path, pairs: int, kind: str) -> None:
    rows = zip(sentences(pairs, kind, 0), sentences(pairs, kind, 1), strict=True)
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), "utf-8")


def measure(data: Path, run: Path, *flags: str) -> dict[str, float]:
    words = ["train", str(data), "--out", str(run), "--device=cpu", "--quiet", *flags]
    started, log = time.perf_counter(), run / "log.jsonl"
    process = subprocess.Popen([sys.executable, "-m", "minitransformer", *words])
    while not (log.exists() and log.stat().st_size):
        if process.poll() is not None:
            raise SystemExit("Training failed.")
        time.sleep(0.05)
    seconds = time.perf_counter() - started
    process.kill()
    usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=300_000)
    parser.add_argument("--language", action="store_true", help="as plain text, at three sizes")
    args, record = parse(parser)
    trials = [(kind, args.pairs, "") for kind in KINDS]
    if args.language:
        kinds, sizes = ("characters", "bpe"), (6_000, 60_000, 600_000)
        trials = [(next(iter(KINDS)), n, tokenizer) for tokenizer in kinds for n in sizes]
    for kind, pairs, tokenizer in trials:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as apart:
            data, run = Path(folder, "pairs.tsv"), Path(folder, "run")
            apart.submit(write_corpus, data, pairs, kind).result()  # or its memory would count
            size = data.stat().st_size / 1e6
            if tokenizer:
                cost = measure(data, run, "--task=language", f"--set=tokenizer={tokenizer}")
                record("first-step-language", f"`{tokenizer}`, {size:.0f} MB", **cost)
            else:
                record("first-step", kind, file_mb=size, **measure(data, run))


if __name__ == "__main__":
    main()
