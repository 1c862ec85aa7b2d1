"""From sentence pairs to padded arrays of token ids, with as little padding as can be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from minitransformer.data.text import Pair
from minitransformer.data.tokenizer import Tokenizer, start_and_end
from minitransformer.symbols import PAD

Ids = Sequence[int] | np.ndarray
Example = tuple[Ids, Ids]  # a source that ends with END, and a target between START and END


class Batch(NamedTuple):
    """Sentence pairs as two padded arrays of ids."""

    source: np.ndarray  # (B, S)
    target: np.ndarray  # (B, T + 1): the decoder reads the first T, and predicts the last T

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Batch:
        """The batch of some pairs from `encode_pairs`."""
        return cls(pad([source for source, _ in examples]), pad([target for _, target in examples]))

    @property
    def tokens(self) -> int:
        """How many target tokens there are to predict."""
        return int((self.target[:, 1:] != PAD).sum())

    @property
    def size(self) -> int:
        """Tokens on the longer side, padding included. This is what `batch_tokens` limits."""
        return max(self.source.size, self.target[:, 1:].size)

    def split(self, count: int) -> list[Batch]:
        """At most `count` shards of about equal work, each padded only as far as it needs."""
        count = min(count, len(self.source))
        parts = zip(
            np.array_split(self.source, count), np.array_split(self.target, count), strict=True
        )
        return [Batch(_trimmed(source), _trimmed(target)) for source, target in parts]

    def joined(self, other: Batch) -> Batch:
        """The sentences of both."""
        return Batch.of([*zip(*self, strict=True), *zip(*other, strict=True)])


def pad(sentences: Sequence[Ids]) -> np.ndarray:
    """(B, the longest length), with PAD after each shorter sentence."""
    ids = np.full((len(sentences), max(map(len, sentences))), PAD)
    for row, sentence in zip(ids, sentences, strict=True):
        row[: len(sentence)] = sentence
    return ids


def _trimmed(ids: np.ndarray) -> np.ndarray:
    """Only at the end, since T5 starts each target with the id of padding."""
    return ids[:, : np.flatnonzero((ids != PAD).any(axis=0)).max(initial=-1) + 1]


def encode_pairs(pairs: Iterable[Pair], vocabulary: Tokenizer, max_length: int) -> list[Example]:
    """The pairs as ids, leaving out those with more than `max_length` tokens on either side."""
    encoded = ((vocabulary.encode(source), vocabulary.encode(target)) for source, target in pairs)
    start, end = start_and_end(vocabulary)
    return [
        (np.array([*source, end], np.int32), np.array([start, *target, end], np.int32))
        for source, target in encoded
        if max(len(source), len(target)) <= max_length
    ]


def cut_by_tokens(lengths: Iterable[int], batch_tokens: int) -> list[slice]:
    """Cut a row of sentences into runs that hold at most `batch_tokens` once padded.

    A sentence that is longer than that gets a run of its own.
    """
    cuts: list[slice] = []
    longest = 0
    for index, length in enumerate(lengths):
        longest = max(longest, length)
        if cuts and (index + 1 - cuts[-1].start) * longest <= batch_tokens:
            cuts[-1] = slice(cuts[-1].start, index + 1)
        else:
            cuts.append(slice(index, index + 1))
            longest = length
    return cuts


class Batches:
    """An endless row of batches: `batches[n]` depends on n and the seed alone.

    Each epoch shuffles the examples, sorts them by length, cuts them up, and shuffles the pieces.
    """

    def __init__(self, examples: Sequence[Example], batch_tokens: int, seed: int = 0) -> None:
        self.examples, self.seed = examples, seed
        sources = np.array([len(source) for source, _ in examples])
        targets = np.array([len(target) - 1 for _, target in examples])
        # By target length, then by source length: up and down in turn, so that it never jumps.
        self._rank = targets * 2 * (sources.max() + 1) + np.where(targets % 2, sources, -sources)
        lengths = np.maximum(sources, targets)[np.argsort(self._rank)]
        self._cuts = cut_by_tokens(lengths.tolist(), batch_tokens)  # the same in every epoch
        self._epoch, self._members = -1, [np.arange(0)]

    @property
    def per_epoch(self) -> int:
        return len(self._cuts)

    def epoch(self, number: int = 0) -> Iterable[Batch]:
        return (self[number * self.per_epoch + place] for place in range(self.per_epoch))

    def __getitem__(self, number: int) -> Batch:
        epoch, place = divmod(number, self.per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng([self.seed, epoch])
            order = np.lexsort((random.random(len(self._rank)), self._rank))  # ties fall at random
            self._members = [order[self._cuts[i]] for i in random.permutation(self.per_epoch)]
            self._epoch = epoch
        return Batch.of([self.examples[i] for i in self._members[place].tolist()])
