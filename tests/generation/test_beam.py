import math
from itertools import product

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.data import Vocabulary
from minitransformer.generation.beam import beam_search
from minitransformer.models.decoding import Decoding
from minitransformer.nn import functional as F
from minitransformer.symbols import END, PAD, START
from tests.helpers import random_model


class ScriptedDecoder:
    """One sentence, whose next-token log-probabilities are looked up by the prefix."""

    def __init__(self, script):
        self.script, self.prefixes = script, [()]

    def step(self, tokens):
        self.prefixes = [(*p, int(t)) for p, t in zip(self.prefixes, tokens[0], strict=True)]
        probabilities = np.full((1, len(self.prefixes), 6), 1e-30)
        for row, prefix in zip(probabilities[0], self.prefixes, strict=True):
            for token, log_probability in self.script.get(prefix[1:], {}).items():
                row[token] = math.exp(log_probability)
            row[PAD] = max(1 - row.sum(), 1e-30)  # the rest goes where search may not
        return np.log(probabilities)

    def select(self, sentences, parents):
        self.prefixes = [self.prefixes[parent] for parent in parents[0]]


def search(model, source, limit, beam, alpha=1.0):
    with mt.no_grad():
        decoder = Decoding(model, np.array(source), cache=True)
        return beam_search(decoder, Vocabulary.specials, np.full(len(source), limit), beam, alpha)


def log_probabilities(model, source, tokens):
    return np.log(F.softmax(model([source], [[START, *tokens]])).data[0])


@pytest.mark.parametrize(("alpha", "tokens", "score"), [(1, [4, 5, 5], -0.3), (0, [3], -1.0)])
def test_the_length_penalty_lets_a_longer_hypothesis_win(alpha, tokens, score):
    script = {
        (): {3: -0.8, 4: -0.9},
        (3,): {END: -0.2},  # -1.0 in 2 tokens
        (4,): {5: -0.15},
        (4, 5): {5: -0.1},
        (4, 5, 5): {END: -0.05},  # -1.2 in 4 tokens
    }
    (best,) = beam_search(
        ScriptedDecoder(script), Vocabulary.specials, np.array([10]), beam=2, alpha=alpha
    )
    assert best.tokens == tokens and best.score == pytest.approx(score)


@pytest.mark.parametrize(("early", "tokens"), [(False, [4] + [5] * 9), (True, [4, 5])])
def test_early_stopping_ends_before_a_likely_loop_can_win(early, tokens):
    script = {(): {3: -0.8, 4: -0.9}, (3,): {END: -0.9}, (4,): {5: -0.1}}
    script |= {(4, *[5] * n): {5: -0.7 if n == 1 else -0.01} for n in range(1, 9)}
    script[4, 5][END] = -0.7
    decoder = ScriptedDecoder(script)
    (best,) = beam_search(decoder, Vocabulary.specials, np.array([10]), 2, early_stopping=early)
    assert best.tokens == tokens


@pytest.mark.parametrize("seed", range(3))
def test_a_beam_of_one_is_greedy(seed):
    model, source, greedy = random_model(seed), [4, 5, 6, END], []
    while len(greedy) < 8:
        token = END + log_probabilities(model, source, greedy)[-1, END:].argmax()
        if token == END:
            break
        greedy.append(token)
    assert search(model, [source], limit=8, beam=1)[0].tokens == greedy


@pytest.mark.parametrize(("seed", "alpha"), [(0, 1.0), (1, 0.6), (2, 0.0)])
def test_a_beam_that_holds_everything_finds_the_best_of_all(seed, alpha):
    model, source, limit = random_model(seed, vocab_size=5), [3, 4, END], 4
    endings = [(*s, END) for n in range(limit) for s in product((3, 4), repeat=n)]

    def score(tokens):
        rows = log_probabilities(model, source, tokens[:-1])
        return rows[np.arange(len(tokens)), tokens].sum() / len(tokens) ** alpha

    best = max(map(score, [*endings, *product((3, 4), repeat=limit)]))
    assert search(model, [source], limit, beam=30, alpha=alpha)[0].score == pytest.approx(best)


def test_a_beam_wider_than_the_vocabulary_gives_only_text():
    for found in search(random_model(vocab_size=6), [[3, 4, END], [5, END, PAD]], 7, beam=10):
        assert math.isfinite(found.score) and set(found.tokens) <= {3, 4, 5}
