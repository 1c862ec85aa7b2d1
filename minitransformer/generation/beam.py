"""Beam search, for a batch of B sentences at once. With a beam of 1 it is greedy search."""

from typing import NamedTuple, Protocol

import numpy as np

from minitransformer.backend import Array, array_module, on_device_of, to_host
from minitransformer.ops.rows import shifted_exp
from minitransformer.symbols import Specials


class Decoder(Protocol):  # as in models/decoding.py
    def step(self, tokens: np.ndarray) -> Array: ...
    def select(self, sentences: np.ndarray, parents: np.ndarray) -> None: ...


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the start and end symbols
    score: float  # log-probability / length^alpha, where the length counts the end


def beam_search(
    decoder: Decoder,
    specials: Specials,
    limits: np.ndarray,
    beam: int = 5,
    alpha: float = 1.0,
    early_stopping: bool = False,
) -> list[Hypothesis]:
    """The best hypothesis for each sentence. `limits` (B,) is the most tokens that each may have.

    Each step extends a sentence's hypotheses by every token, and keeps the `beam` likeliest. Those
    that chose the end symbol are finished. Nothing depends on the other sentences in the batch.
    With `early_stopping`, a sentence is done as soon as `beam` hypotheses have finished.
    """
    best = [Hypothesis([], -np.inf) for _ in limits]
    open_sentences = np.arange(len(limits))  # (B,): those that are still being searched
    tokens = np.full((len(limits), 1, 1), specials.start)  # (B, W, 1 + length): W is 1 at first
    log_probability = np.zeros((len(limits), 1))  # (B, W); -inf marks an empty place in the beam
    ended = np.zeros(len(limits), int)  # how many hypotheses of each sentence have finished
    banned = {specials.pad, specials.start} - {specials.end, None}  # these are never output

    for length in range(1, limits.max() + 1):
        logits = decoder.step(tokens[:, :, -1])  # (B, W, V)
        log_probability, parents, chosen = _best_extensions(logits, log_probability, banned, beam)
        rows = np.arange(len(tokens))[:, None]
        tokens = np.concatenate([tokens[rows, parents], chosen[:, :, None]], axis=-1)

        finished = (chosen == specials.end) | (limits[open_sentences, None] == length)  # (B, W)
        for row, place in zip(*np.nonzero(finished), strict=True):
            score = log_probability[row, place] / length**alpha
            if score > best[open_sentences[row]].score:
                text = [i for i in tokens[row, place, 1:].tolist() if i != specials.end]
                best[open_sentences[row]] = Hypothesis(text, float(score))
        ended[open_sentences] += (finished & (log_probability > -np.inf)).sum(axis=1)
        log_probability[finished] = -np.inf
        if early_stopping:
            log_probability[ended[open_sentences] >= beam] = -np.inf

        # A log-probability can only fall. So at the very best, a hypothesis keeps the one it has
        # all the way to the limit. Once even that would not win, the sentence is done.
        at_best = log_probability.max(axis=1) / limits[open_sentences] ** alpha
        (going_on,) = np.nonzero(at_best > [best[i].score for i in open_sentences])
        if not len(going_on):
            break
        decoder.select(going_on, parents[going_on])
        open_sentences, tokens = open_sentences[going_on], tokens[going_on]
        log_probability = log_probability[going_on]
    return best


def _best_extensions(
    logits: Array, so_far: np.ndarray, banned: set, beam: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-probability, parent and token of each sentence's `beam` best extensions, each (B, W').

    Each hypothesis offers its best token. The best offer is taken and struck out, and only that
    hypothesis looks for another. For a small beam, that is far faster than a partial sort.
    """
    xp, (B, W, V) = array_module(logits), logits.shape
    largest, total = shifted_exp(logits.reshape(B * W, V))
    normaliser = (largest + xp.log(total)).reshape(B, W)  # a logit less this is a log-probability
    offsets = on_device_of(logits, so_far, logits.dtype) - normaliser
    for token in banned:
        logits[:, :, token] = -np.inf  # the logits are ours to overwrite
    sentences, found = xp.arange(B), xp.empty((3, B, min(beam, W * V)))
    tokens = logits.argmax(axis=-1)  # (B, W)
    offers = offsets + logits[sentences[:, None], xp.arange(W), tokens]
    for rank in range(found.shape[-1]):
        parents = offers.argmax(axis=1)
        at = (sentences, parents)
        found[0, :, rank], found[1, :, rank], found[2, :, rank] = offers[at], parents, tokens[at]
        logits[(*at, tokens[at])] = -np.inf
        tokens[at] = logits[at].argmax(axis=-1)
        offers[at] = offsets[at] + logits[(*at, tokens[at])]
    values, parents, tokens = to_host(found)  # the step's only download from a GPU
    return values, parents.astype(int), tokens.astype(int)
