"""Checks and hints for lesson 10, Translation."""

from collections import Counter
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.random import Generator

from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.expectations import expect, sizes
from minitransformer.data import batches

Word = tuple[str, ...]


def letters(rng: Generator, count: int) -> list[str]:
    return rng.choice(list(ascii_lowercase), count, replace=False).tolist()


def expect_tokens(call: str, got: Any, wanted: Word, advice: str = "") -> None:
    expect(isinstance(got, tuple), f"{call} is {got!r}. Return a tuple of tokens.")
    expect(got == wanted, f"{call} is {got}, but should be {wanted}.\n{advice}".strip())


count_pairs = Exercise(
    name="count_pairs",
    defines="count_pairs",
    hints=[
        "You need two loops: one over `words.items()`, and inside it one over `pairwise(word)`.",
        "Start with `counts = Counter()`. A pair in a word that occurs 5 times adds 5, not 1.",
    ],
    explanation="Keeping each word once, with its count, is what makes BPE quick: a corpus has "
    "far fewer different words than words. Pairs never reach across two words.",
)


def _expect_counts(work: Any, words: dict[Word, int], advice: str) -> None:
    wanted = Counter(pair for word in Counter(words).elements() for pair in pairwise(word))
    got = work(dict(words))
    expect(isinstance(got, dict), f"It returns {got!r}. Return a Counter or a dictionary.")
    for pair in got:
        is_pair = isinstance(pair, tuple) and len(pair) == 2
        expect(is_pair, f"One key is {pair!r}. Each should be a tuple of two tokens.")
    for pair in [*wanted, *got]:
        expect(
            got.get(pair, 0) == wanted[pair],
            f"In {words}, the count of {pair} should be {wanted[pair]}, not {got.get(pair, 0)}.\n"
            + advice,
        )


@count_pairs.stage("one word")
def _one_word(work: Any, rng: Generator) -> None:
    a, b, c, d = letters(rng, 4)
    advice = "Every token but the last begins a pair, and a pair counts each time that it occurs."
    _expect_counts(work, {(a, b, c + d, a, b, d): 1}, advice)


@count_pairs.stage("words that repeat")
def _repeated_words(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    words = dict(zip([(a, b, c), (c, a, b), (b,)], sizes(rng, 3), strict=True))
    _expect_counts(work, words, "A pair counts as often as its word occurs, in all the words.")


merge_pair = Exercise(
    name="merge_pair",
    defines="merge_pair",
    hints=[
        "Build a new list, and make it a tuple at the end. A `while` loop with an index `i` suits "
        "this better than `for`, because you sometimes move on by two.",
        "If `word[i : i + 2] == pair`, append the two tokens joined with `+`, and add 2 to `i`. "
        "Otherwise append `word[i]`, and add 1.",
    ],
    explanation="Moving on by two keeps a token from being used twice. At the last token the "
    "slice has only one entry, so it cannot match, and the end needs no case of its own.",
)


def _expect_merge(work: Any, word: Word, pair: Word, wanted: Word, advice: str) -> None:
    expect_tokens(f"merge_pair({word}, {pair})", work(word, pair), wanted, advice)


@merge_pair.stage("every occurrence")
def _occurrences(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    advice = "Both tokens of the pair are used up, and all the others stay, the last one too."
    _expect_merge(work, (c, a, b, c), (a, b), (c, a + b, c), advice)
    _expect_merge(work, (a, b, b, a, a, b), (a, b), (a + b, b, a, a + b), "Merge every one.")
    _expect_merge(work, (a,), (a, b), (a,), advice)


@merge_pair.stage("longer tokens, and overlaps")
def _overlaps(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    word, advice = (a, b + c, a + b, c), "Compare whole tokens, not the letters that they spell."
    _expect_merge(work, word, (a + b, c), (a, b + c, a + b + c), advice)
    _expect_merge(work, (c + a, b), (a, b), (c + a, b), advice)
    _expect_merge(work, (a, a, a), (a, a), (a + a, a), "Go from the left, and use a token once.")


cut_word = Exercise(
    name="cut_word",
    defines="cut_word",
    core=False,
    hints=[
        "`tuple(text)` spells a word out.",
        "Loop over `merges` from first to last, and give each to `merge` with the word so far.",
    ],
    explanation="Replaying the merges cuts a word just as it would have been cut in training. "
    "Taking the longest token that fits does not: with the merges `e n` and then `d e`, *den* is "
    "`d en` and not `de n`. The model would be given tokens that it has never seen together.",
)


def merged(word: Word, pair: Word) -> Word:
    for i in range(len(word) - 1):
        if word[i : i + 2] == pair:
            return (*word[:i], "".join(pair), *merged(word[i + 2 :], pair))
    return word


def _expect_cut(work: Any, text: str, learned: list[Word], wanted: Word, advice: str) -> None:
    got = work(text, list(learned), merged)
    expect_tokens(f"With the merges {learned}, {text!r}", got, wanted, advice)


@cut_word.stage("merges that build on each other")
def _building(work: Any, rng: Generator) -> None:
    a, b, c, d = letters(rng, 4)
    advice = "Each merge works on the result of those before it, from first to last."
    _expect_cut(work, a + b + c + d, [(a, b), (d, a), (a + b, c)], (a + b + c, d), advice)
    _expect_cut(work, a + b, [], (a, b), "With no merges, a word is its letters.")


@cut_word.stage("merges that compete")
def _competing(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    advice = "The merge that was learned first wins, wherever it is in the word."
    _expect_cut(work, a + b + c, [(b, c), (a, b)], (a, b + c), advice)


batch_by_length = Exercise(
    name="batch_by_length",
    defines="batch_by_length",
    forbidden=[batches.cut_by_tokens, batches.Batches],
    hints=[
        "`np.argsort(lengths)` gives the places of the sentences, from shortest to longest.",
        "In that order, the newcomer `i` is always the longest of its batch. So with it, the "
        "rectangle would have `len(batch) + 1` rows and `lengths[i]` columns.",
        "Keep a list `batches`, whose last entry is the current batch. Append `i` to that if there "
        "is one and `i` fits. Otherwise append `[i]` to `batches`.",
    ],
    explanation="The cost of a batch is its rows times its longest sentence, not the sum of its "
    "lengths, because padding takes as much arithmetic as words do.",
)


def _batched(work: Any, lengths: list[int], limit: int) -> tuple[list[list[int]], str]:
    """The lengths in each batch, and the words with which to begin a complaint about them."""
    got = work(list(lengths), limit)
    nested = isinstance(got, list) and all(isinstance(batch, list | np.ndarray) for batch in got)
    shown = [np.asarray(batch).tolist() for batch in got] if nested else got  # 3, not np.int64(3)
    told = f"For lengths {lengths} and a limit of {limit}, it returns {shown}.\n"
    expect(nested, told + "Return a list of lists.")
    expect(all(len(batch) for batch in got), told + "One of the batches is empty.")
    expect(
        sorted(i for batch in got for i in batch) == list(range(len(lengths))),
        told + f"Each place from 0 to {len(lengths) - 1} should be in exactly one batch. Return "
        "places, not lengths, and remember the last batch.",
    )
    return [[lengths[i] for i in batch] for batch in got], told


@batch_by_length.stage("every sentence, in order of length")
def _in_order(work: Any, rng: Generator) -> None:
    lengths = [9, 9, *rng.integers(2, 9, 6).tolist()]
    groups, told = _batched(work, lengths, 16)
    in_order = all(max(first) <= min(second) for first, second in pairwise(groups))
    expect(in_order, told + "Take the sentences from the shortest to the longest.")


@batch_by_length.stage("as full as the limit allows", points=2)
def _full(work: Any, rng: Generator) -> None:
    n = int(rng.integers(4, 9))
    for lengths in ([n] * 7, [1, 1, 2, n, n + 1], rng.integers(2, 2 * n, 12).tolist()):
        groups, told = _batched(work, rng.permutation(lengths).tolist(), 3 * n)
        for group in groups:
            cells = len(group) * max(group)
            expect(cells <= 3 * n, told + f"With padding, the lengths {group} take {cells} cells.")
        for group, following in pairwise(groups):
            expect(
                (len(group) + 1) * min(following) > 3 * n,
                told + f"The batch with lengths {group} has room for the next sentence.",
            )


@batch_by_length.stage("sentences longer than the limit")
def _too_long(work: Any, rng: Generator) -> None:
    groups, told = _batched(work, sizes(rng, 3, smallest=6), 5)
    expect(len(groups) == 3, told + "Each of these needs a batch to itself.")
