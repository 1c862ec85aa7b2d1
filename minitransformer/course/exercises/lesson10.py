"""Checks and hints for lesson 10, Translation."""

import re
from collections import Counter
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.random import Generator

from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.expectations import expect, expect_equal, sizes
from minitransformer.data import batches

Word = tuple[str, ...]


def letters(rng: Generator, count: int) -> list[str]:
    return rng.choice(list(ascii_lowercase), count, replace=False).tolist()


def expect_tokens(call: str, got: Any, wanted: Word, mistakes: dict[str, Word]) -> None:
    expect(isinstance(got, tuple), f"{call} is {got!r}. Return a tuple of tokens.")
    expect_equal(call, got, wanted, mistakes)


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


def _expect_counts(work: Any, words: dict[Word, int]) -> None:
    wanted = Counter(pair for word in Counter(words).elements() for pair in pairwise(word))
    got = work(dict(words))
    expect(isinstance(got, dict), f"It returns {got!r}. Return a Counter or a dictionary.")
    for pair in got:
        is_pair = isinstance(pair, tuple) and len(pair) == 2
        expect(is_pair, f"One key is {pair!r}. Each should be a tuple of two tokens.")
    once = Counter(pair for word in words for pair in pairwise(word))
    distinct = Counter(pair for word in Counter(words).elements() for pair in set(pairwise(word)))
    mistakes = {
        "A pair counts as often as its word occurs, and not just once for each word.": once,
        "A pair that is twice in a word counts twice.": distinct,
    }
    expect_equal(f"For {words}, the result", dict(+Counter(got)), dict(wanted), mistakes)


@count_pairs.stage("one word")
def _one_word(work: Any, rng: Generator) -> None:
    a, b, c, d = letters(rng, 4)
    _expect_counts(work, {(a, b, c + d, a, b, d): 1})


@count_pairs.stage("words that repeat")
def _repeated_words(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    words = dict(zip([(a, b, c), (c, a, b), (b,)], sizes(rng, 3), strict=True))
    _expect_counts(work, words)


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


def _expect_merge(work: Any, word: Word, pair: Word) -> None:
    wanted, spaced = merged(word, pair), " ".join(word)
    first = (*merged(word[:2], pair), *word[2:])
    mistakes = {
        "Nothing is merged.": word,
        "The last token is lost.": wanted[:-1],
        "Only the first occurrence is merged.": first,
        "Compare whole tokens, not the letters that they spell.": tuple(
            spaced.replace(" ".join(pair), "".join(pair)).split()
        ),
    }
    expect_tokens(f"merge_pair({word}, {pair})", work(word, pair), wanted, mistakes)


@merge_pair.stage("every occurrence")
def _occurrences(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    for word in ((c, a, b, c), (a, b, b, a, a, b), (a,)):
        _expect_merge(work, word, (a, b))


@merge_pair.stage("longer tokens, and overlaps")
def _overlaps(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    _expect_merge(work, (a, b + c, a + b, c), (a + b, c))
    _expect_merge(work, (c + a, b), (a, b))
    _expect_merge(work, (a, a, a), (a, a))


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


def _expect_cut(
    work: Any, text: str, learned: list[Word], wanted: Word, mistakes: dict[str, Word]
) -> None:
    got = work(text, list(learned), merged)
    expect_tokens(f"With the merges {learned}, {text!r}", got, wanted, mistakes)


@cut_word.stage("merges that build on each other")
def _building(work: Any, rng: Generator) -> None:
    a, b, c, d = letters(rng, 4)
    advice = "Each merge works on the result of those before it, from first to last."
    _expect_cut(
        work, a + b + c + d, [(a, b), (d, a), (a + b, c)], (a + b + c, d), {advice: (a + b, c, d)}
    )
    _expect_cut(work, a + b, [], (a, b), {})


@cut_word.stage("merges that compete")
def _competing(work: Any, rng: Generator) -> None:
    a, b, c = letters(rng, 3)
    advice = "The merge that was learned first wins, wherever it is in the word."
    _expect_cut(work, a + b + c, [(b, c), (a, b)], (a, b + c), {advice: (a + b, c)})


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
    shown = re.sub(r"np\.int\d+\((\d+)\)", r"\1", repr(got))  # 3, not np.int64(3)
    told = f"For lengths {lengths} and a limit of {limit}, it returns {shown}.\n"
    expect(nested, told + "Return a list of lists.")
    expect(all(len(batch) for batch in got), told + "One of the batches is empty.")
    places = sorted(i for batch in got for i in batch)
    expect(places != sorted(lengths), told + "Those are the lengths. Return their places.")
    for place in range(len(lengths)):
        count = places.count(place)
        expect(count == 1, told + f"Place {place} is in {count} batches, and should be in one.")
    expect(len(places) == len(lengths), told + "Some of those places are not in the list.")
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
            fault = f"With padding to the longest, the lengths {group} take {cells} cells."
            expect(cells <= 3 * n, told + fault)
        for group, following in pairwise(groups):
            expect(
                (len(group) + 1) * min(following) > 3 * n,
                told + f"The batch with lengths {group} has room for the next sentence.",
            )


@batch_by_length.stage("sentences longer than the limit")
def _too_long(work: Any, rng: Generator) -> None:
    groups, told = _batched(work, sizes(rng, 3, smallest=6), 5)
    expect(len(groups) == 3, told + "Each of these needs a batch to itself.")
