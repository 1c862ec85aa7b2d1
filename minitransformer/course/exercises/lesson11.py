"""Checks and hints for lesson 11, Search and BLEU."""

from typing import Any

import numpy as np
import sacrebleu
from numpy.random import Generator
from sacrebleu.metrics.base import Metric

from minitransformer import ops
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.expectations import (
    expect,
    expect_close,
    expect_values,
    sizes,
)
from minitransformer.symbols import END

Words = list[str]
WORDS = ["the", "a", "my", "old", "small", "dog", "cat", "child", "sees", "helps", "and", "today"]

extend_beam = Exercise(
    name="extend_beam",
    defines="extend_beam",
    hints=[
        "Row r of the table is `so_far[r]` plus row r of `log_probs`. To broadcast that way, "
        "`so_far` must be a column: `so_far[:, None]`.",
        "`np.argsort(-totals.ravel())` gives the places in the flattened table, best first.",
        "Place i of the flattened table is row `i // V` and column `i % V`.",
    ],
    explanation="All the candidates compete in one table. So a strong hypothesis may have several "
    "children, and a weak one none.",
)


def _expect_best(work: Any, so_far: np.ndarray, log_probs: np.ndarray, beam: int) -> None:
    result = work(so_far.copy(), log_probs.copy(), beam)
    totals, parents, tokens = expect_values(result, "totals", "parents", "tokens")
    table = so_far[:, None] + log_probs

    def largest(values: np.ndarray) -> np.ndarray:
        return np.sort(values, axis=None)[::-1][:beam]

    mistakes = {
        "Add each hypothesis's total so far.": largest(log_probs),
        "One hypothesis may have several of the best children.": largest(table.max(axis=1)),
    }
    expect_close("totals", totals, largest(table), mistakes)
    rows, columns = np.array([np.argwhere(table == total)[0] for total in largest(table)]).T
    expect_close("parents", parents, rows)
    expect_close("tokens", tokens, columns)
    whole = all(np.asarray(x).dtype.kind in "iu" for x in (parents, tokens))
    expect(whole, "The parents and tokens must be integers, as they are used as indices.")


def log_probabilities(rng: Generator, rows: int, columns: int) -> np.ndarray:
    return np.log(rng.dirichlet(np.ones(columns), rows))


@extend_beam.stage("the first step, from one hypothesis")
def _first_step(work: Any, rng: Generator) -> None:
    beam, V = sorted(sizes(rng, 2, smallest=3))
    _expect_best(work, np.zeros(1), log_probabilities(rng, 1, V), beam)


@extend_beam.stage("several hypotheses", points=2)
def _later_step(work: Any, rng: Generator) -> None:
    N, V = sorted(sizes(rng, 2, smallest=3))
    so_far = -rng.uniform(1, 2, N)
    _expect_best(work, so_far, log_probabilities(rng, N, V), N)
    so_far[:-1] -= 20  # the last one is the parent of all
    _expect_best(work, so_far, log_probabilities(rng, N, V), N)


best_finished = Exercise(
    name="best_finished",
    defines="best_finished",
    core=False,
    hints=[
        "Make a list with the score of each hypothesis. T is `len(tokens)`.",
        "The scores are negative, and the best is still the largest: `np.argmax` finds its place.",
    ],
    explanation="Dividing a negative total by a larger number brings it nearer to 0, so a larger "
    r"$\alpha$ favours longer sentences. The two in the table tie when $2^\alpha = 1.2$, at "
    r"$\alpha = 0.26$.",
)


def _expect_winner(work: Any, rng: Generator, alpha: float) -> None:
    """Pairs whose scores are 2% apart, with the shorter and the longer winning in turn."""
    for margin in (0.98, 1.02):
        short, long = (rng.integers(3, 9, n).tolist() + [END] for n in sorted(sizes(rng, 2, 1)))
        total = -round(float(rng.uniform(1, 3)), 2)
        other = round(total * margin * (len(long) / len(short)) ** alpha, 3)
        finished, wanted = [(short, total), (long, other)], long if margin < 1 else short
        finished = finished[:: rng.choice([1, -1])]
        got = work(list(finished), alpha)
        expect(got in (short, long), f"It returns {got!r}. Return the winner's tokens alone.")
        scores = " and ".join(f"{total / len(ids) ** alpha:.4g}" for ids, total in finished)
        fault = f"With alpha={alpha}, {finished} score {scores}, so the best is {wanted}."
        expect(got == wanted, fault)


@best_finished.stage("alpha = 0")
def _plain_total(work: Any, rng: Generator) -> None:
    _expect_winner(work, rng, 0.0)


@best_finished.stage("other values of alpha")
def _by_length(work: Any, rng: Generator) -> None:
    for alpha in (1.0, 0.6, 2.0):
        _expect_winner(work, rng, alpha)


cached_attention = Exercise(
    name="cached_attention",
    defines="cached_attention",
    forbidden=[ops],
    hints=[
        "`np.vstack([keys, k])` is `keys` with one more row at the bottom. Do that first, because "
        "the causal mask lets a position see itself.",
        "There is one query, so the scores are a vector: `keys @ q`, divided by √K. Then comes "
        "`softmax`, and the average of the values.",
    ],
    explanation="This is the last row of causal attention. It needs no mask, since the future is "
    "not in the cache yet. Old queries are not kept, as their answers are never needed again.",
)


def _run_cached(work: Any, rng: Generator) -> tuple[np.ndarray, ...]:
    T, K = sizes(rng, 2, smallest=3)
    q, k, v = rng.normal(size=(3, T, K))
    result = work(*(x.copy() for x in (q[-1], k[-1], v[-1], k[:-1], v[:-1])))
    return q[-1:], k, v, *expect_values(result, "y", "keys", "values")


@cached_attention.stage("the new cache")
def _new_cache(work: Any, rng: Generator) -> None:
    _, k, v, _, keys, values = _run_cached(work, rng)
    for name, got, wanted in [("keys", keys, k), ("values", values, v)]:
        mistakes = {
            "Return the cache with its new row.": wanted[:-1],
        }
        expect_close(name, got, wanted, mistakes)


@cached_attention.stage("the answer", points=2)
def _answer(work: Any, rng: Generator) -> None:
    q, k, v, y, _, _ = _run_cached(work, rng)
    attend, K = ops.Attention().forward, k.shape[1]
    mistakes = {
        "The new position must attend to itself too.": attend(q, k[:-1], v[:-1])[0],
        "Attend to all the keys and values in the cache, not just the newest.": v[-1],
        "The division by √K is missing.": attend(q * K**0.5, k, v)[0],
    }
    expect_close("y", y, attend(q, k, v)[0], mistakes)


@cached_attention.stage("an empty cache")
def _empty_cache(work: Any, rng: Generator) -> None:
    q, k, v = rng.normal(size=(3, *sizes(rng, 1)))
    empty = np.empty((0, len(q)))
    result = expect_values(work(q, k.copy(), v.copy(), empty, empty), "y", "keys", "values")
    for name, got, wanted in zip(("y", "keys", "values"), result, (v, [k], [v]), strict=True):
        expect_close(name, got, wanted)


ngram_matches = Exercise(
    name="ngram_matches",
    defines="ngram_matches",
    forbidden=[Metric, sacrebleu.BLEU],
    hints=[
        "The n-gram that starts at `i` is `tuple(words[i : i + n])`. A sentence of 6 words has 5 "
        "2-grams, so `i` runs over `range(len(words) - n + 1)`.",
        "Make a `Counter` of them for each sentence. Each different n-gram of the translation "
        "matches the smaller of its two counts.",
    ],
    explanation="The smaller count is the clipping: each occurrence in the reference can be "
    "claimed once. The total is the translation's, since precision asks how much of what was said "
    "is right.",
)


def matches(translation: Words, reference: Words, n: int) -> tuple[int, int]:
    """Each n-gram of the translation strikes out one of the reference's."""
    ours, left = ([s[i : i + n] for i in range(len(s) - n + 1)] for s in (translation, reference))
    before = len(left)
    for gram in ours:
        if gram in left:
            left.remove(gram)
    return before - len(left), len(ours)


def _expect_matches(work: Any, translation: Words, reference: Words, n: int) -> None:
    got = expect_values(work(list(translation), list(reference), n), "matches", "total")
    numbers = all(isinstance(count, int | float | np.number) for count in got)
    expect(numbers, "Return two numbers: how many n-grams match, and how many there are in all.")
    matched, total = matches(translation, reference, n)
    case = f"For {' '.join(translation)!r} against {' '.join(reference)!r}, with n={n},"
    expect(got[1] == total, f"{case} the translation has {total} n-grams in all, not {got[1]}.")
    advice = "An n-gram matches as often as it is in both: take the smaller of its two counts."
    unclipped, _ = matches(translation, [*reference, ""] * len(translation), n)
    expect_close(f"{case} matches", got[0], matched, {advice: unclipped})


@ngram_matches.stage("n-grams")
def _ngrams(work: Any, rng: Generator) -> None:
    words = rng.permutation(WORDS).tolist()
    for n in (1, 2, 3, 4):
        _expect_matches(work, [*words[4:8], words[-1], *words[:2]], words[:9], n)
    _expect_matches(work, words[:2], words, 4)


@ngram_matches.stage("clipping")
def _clipping(work: Any, rng: Generator) -> None:
    a, b, c = rng.permutation(WORDS)[:3].tolist()
    for n in (1, 2):
        _expect_matches(work, [a, b] * 4 + [c], [a, b, c, c, a, b], n)


corpus_bleu = Exercise(
    name="corpus_bleu",
    defines="corpus_bleu",
    forbidden=[Metric, sacrebleu.BLEU],
    hints=[
        "For each n from 1 to 4, loop over `zip(translations, references)`, and keep two running "
        "sums of what `matches` returns. Their ratio is the precision.",
        "Return 0 as soon as a sum of matches is 0. Otherwise multiply the four ratios, and raise "
        "the product to the power 0.25.",
        "`c` is `sum(map(len, translations))`, and `r` is the same for the references. The penalty "
        "is `min(1, np.exp(1 - r / c))`.",
    ],
    explanation="Summing before dividing gives every n-gram one vote, so a long sentence counts "
    "for more than a short one. A translation that is too long needs no penalty of its own: its "
    "extra words already lower the precisions.",
)


def _expect_bleu(work: Any, rng: Generator, sentences: int, extra_words: int) -> None:
    references = [rng.permutation(WORDS)[:n].tolist() for n in sizes(rng, sentences, smallest=8)]
    ours = [
        [*words[:4], "zebra", *words[5:], *words][: len(words) + extra_words]
        for words in references
    ]
    _expect_score(work, ours, references)


def _expect_score(work: Any, ours: list[Words], references: list[Words]) -> None:
    def official(translations: list[Words], references: list[Words]) -> Any:
        texts = [[" ".join(words) for words in side] for side in (translations, references)]
        return sacrebleu.corpus_bleu(texts[0], [texts[1]], tokenize="none")

    right = official(ours, references)
    mean, ratio = right.score / right.bp, right.ref_len / right.sys_len
    each = [official([a], [b]).score for a, b in zip(ours, references, strict=True)]
    mistakes = {
        "Take the geometric mean of the precisions.": right.bp * np.mean(right.precisions),
        "Return 0 only if the whole corpus has no match for some n.": 0.0,
        "The brevity penalty is missing, or r and c are swapped.": mean,
        "There is no reward for being long: the penalty is at most 1.": mean * np.exp(1 - ratio),
        "Add up the counts of all sentences. Do not average their scores.": np.mean(each),
    }
    precisions = ", ".join(map("{}/{}".format, right.counts, right.totals))
    name = f"With precisions {precisions}, c = {right.sys_len} and r = {right.ref_len}, BLEU"
    expect_close(name, work(ours, references, matches), right.score, mistakes)


@corpus_bleu.stage("the precisions")
def _precisions(work: Any, rng: Generator) -> None:
    _expect_bleu(work, rng, sentences=1, extra_words=0)


@corpus_bleu.stage("the brevity penalty")
def _brevity(work: Any, rng: Generator) -> None:
    _expect_bleu(work, rng, sentences=1, extra_words=-2)
    _expect_bleu(work, rng, sentences=1, extra_words=2)


@corpus_bleu.stage("a corpus", points=2)
def _corpus(work: Any, rng: Generator) -> None:
    _expect_bleu(work, rng, sentences=3, extra_words=-1)


@corpus_bleu.stage("no match")
def _no_match(work: Any, rng: Generator) -> None:
    words = rng.permutation(WORDS).tolist()
    for ours in (words[::-1], words[:3], words[:0]):
        name = f"BLEU for {' '.join(ours)!r}, which has no matching 4-gram,"
        expect_close(name, work([ours], [words], matches), 0.0)
    _expect_score(work, [words[::-1], words[:3], words], [words] * 3)  # one good sentence is enough
