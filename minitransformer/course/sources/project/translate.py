"""Translate standard input, line by line: python translate.py < sentences.txt"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from data import END, LONGEST, START, Vocabulary, read_rows
from models import Config, MyTransformer
from ops import MySoftmax

MODEL = Path(__file__).with_name("model.npz")

from exercises.greedy_decode import greedy_decode
from exercises.extend_beam import extend_beam
from exercises.best_finished import best_finished


def beam_search(model, source, limit, beam):
    memory, padding = model.encode(source)
    written, totals, finished = np.array([[START]]), np.zeros(1), []
    while len(written) and written.shape[1] <= limit:
        copies = [0] * len(written)  # of the one source, for each hypothesis
        states = model.decode(written, memory[copies], padding[copies])
        probs = MySoftmax().forward(model.logits(states[:, -1]).data)
        best = extend_beam(totals, np.log(probs + 1e-30), min(beam - len(finished), probs.size))
        totals, parents, tokens = map(np.asarray, best)
        written, ended = np.column_stack([written[parents], tokens]), tokens == END
        finished += zip(written[ended, 1:].tolist(), totals[ended], strict=True)
        written, totals = written[~ended], totals[~ended]
    return best_finished(finished or [(written[0, 1:].tolist(), totals[0])], 1.0)


def translate(model, vocabulary, text, beam=1):
    if len(ids := vocabulary.encode(text)) > LONGEST:
        print(f"Only the first {LONGEST} tokens are read of: {text[:50]}...", file=sys.stderr)
    source = np.array([ids[:LONGEST]])
    job = model.eval(), source, 2 * source.size + 20
    return vocabulary.decode(greedy_decode(*job) if beam == 1 else beam_search(*job, beam))


def load():
    if not MODEL.exists():
        sys.exit(f"There is no {MODEL} yet. First run train.py.")
    with np.load(MODEL) as saved:
        settings, merges = json.loads(saved["settings"].item())
        model = MyTransformer(config := Config(**settings))
        for name, parameter in model.named_parameters():
            parameter.data = saved[name]
    return model, Vocabulary(merges), config


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beam", type=int, default=4, choices=range(1, 21), help="1 is greedy")
    args = parser.parse_args()
    model, vocabulary, _ = load()
    sys.stdout.reconfigure(encoding="utf-8")
    for row in read_rows(sys.stdin.buffer):
        text = " ".join(filter(None, row))
        print(text and translate(model, vocabulary, text, args.beam), flush=True)
