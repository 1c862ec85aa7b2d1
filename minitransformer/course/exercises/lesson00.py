"""Checks and hints for lesson 0, A tour."""

from typing import Any

import numpy as np
from numpy.random import Generator

from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.expectations import expect_forward, sizes

blend = Exercise(
    name="blend",
    defines="blend",
    core=False,
    hints=[
        "Multiply each row of `words` by its weight, and add up the rows. A loop will do.",
        "A vector times a matrix does just that, and NumPy writes it with `@`.",
    ],
    explanation="Entry d of `weights @ words` is the sum over j of `weights[j] * words[j, d]`.",
)


def row_by_row(weights: np.ndarray, words: np.ndarray) -> np.ndarray:
    return (weights[:, None] * words).sum(axis=0)


@blend.stage("the blend")
def _blend(work: Any, rng: Generator) -> None:
    S, D = sizes(rng, 2)
    weights, words = rng.dirichlet(np.ones(S)), rng.normal(size=(S, D))
    mistakes = {
        "That is the plain average. Use the weights.": words.mean(axis=0),
    }
    expect_forward(work, row_by_row, weights, words, mistakes=mistakes)
