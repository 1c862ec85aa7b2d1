"""Train the project that is exported from our solutions, where NumPy is the only package.

python -m benchmarks.project phrasebook multi30k [--split valid] [--seed N]
"""

import argparse
import os
import subprocess
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import sacrebleu

from benchmarks.store import parse
from minitransformer.course.exporting.project import export_work
from minitransformer.data import load_corpus


def timed(command: list[str | Path], typed: str = "") -> tuple[list[str], float]:
    start = time.perf_counter()
    done = subprocess.run(
        command, input=typed, stdout=subprocess.PIPE, encoding="utf-8", check=True
    )
    return done.stdout.splitlines(), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--seed", default="0")
    args, record = parse(parser)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export_work(folder, folder)
        venv.create(folder / "env", with_pip=True)
        python = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
        timed([python, "-m", "pip", "install", "--quiet", "numpy"])
        for name in args.corpora:
            corpus, pairs = load_corpus(name), folder / "pairs.tsv"
            pairs.write_text("".join(f"{a}\t{b}\n" for a, b in corpus.train), "utf-8")
            _, training = timed([python, folder / "train.py", pairs, "--seed", args.seed])
            sources, references = zip(*getattr(corpus, args.split), strict=True)
            said, translating = timed([python, folder / "translate.py"], "\n".join(sources))
            exact = sum(a == b for a, b in zip(said, references, strict=True)) / len(said)
            bleu = sacrebleu.corpus_bleu(said, [references]).score
            times = {"training_seconds": training, "translating_seconds": translating}
            row = name if args.split == "test" else f"{name}, {args.split}"
            record("project", row, **times, sentences=len(said), exact=exact, bleu=bleu)


if __name__ == "__main__":
    main()
