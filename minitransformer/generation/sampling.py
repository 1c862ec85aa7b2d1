"""Sampling: draw each token by chance, from a distribution that three settings can sharpen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from minitransformer.config_rules import COUNT, NOT_NEGATIVE, Rule, checked
from minitransformer.errors import InputError

SHARE = Rule("a number above 0, and at most 1", float, lambda p: 0 < p <= 1)


@dataclass(frozen=True)
class Sampler:
    """The settings act in this order, each on what the one before it has left."""

    temperature: float = 1.0  # divides the logits; 0 is greedy search
    top_k: int | None = None  # keeps so many of the likeliest tokens (Fan et al., 2018)
    top_p: float | None = None  # keeps the fewest that add up to this (Holtzman et al., 2020)

    def __post_init__(self) -> None:
        checked("--temperature", self.temperature, NOT_NEGATIVE)
        if self.top_k is not None:
            checked("--top-k", self.top_k, COUNT)
        if self.top_p is not None:
            checked("--top-p", self.top_p, SHARE)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """(V,) -> (V,). Of tokens that are equally likely, a cut keeps those with the lower ids."""
        if not np.isfinite(logits.max()):
            raise InputError("The model's logits are not finite. Train it again, with a lower lr.")
        if not self.temperature:
            order = np.array([logits.argmax()])
        elif self.top_k or self.top_p:
            order = np.argsort(-logits, kind="stable")[: self.top_k]  # the likeliest first
        else:  # only a cut needs the sort, which is slow for a large vocabulary
            order = np.arange(len(logits))
        below_best = logits[order].astype(np.float64) - logits.max()
        with np.errstate(over="ignore"):  # a tiny temperature gives exp(-inf), which is 0
            weights = np.exp(below_best / (self.temperature or 1))
        if self.top_p is not None:
            before = np.cumsum(weights) - weights  # so the token that reaches top_p stays
            weights[1:] *= before[1:] < self.top_p * weights.sum()
        probabilities = np.zeros(len(logits))
        probabilities[order] = weights / weights.sum()
        return probabilities

    def tokens(
        self,
        step: Callable[[Sequence[int]], np.ndarray],  # as in models/continuing.py
        prompt: Sequence[int],
        random: np.random.Generator,
    ) -> Iterator[int]:
        """The tokens that follow `prompt`, without end. Each is read before the next is drawn."""
        logits = step(prompt)
        while True:
            token = int(random.choice(len(logits), p=self.probabilities(logits)))
            yield token
            logits = step([token])
