"""A model that is too large to check array by array, as a function of a few numbers.

All the arrays of one kind, such as every layer's query weights, move together along one random
direction. Each kind's variable is how far they have moved.
"""

import re
from typing import Any

import numpy as np

from minitransformer.checking.measuring.differentiable import Arrays, Graph


class AlongDirections:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.name = graph, graph.name
        kinds = [re.sub(r"\b\d+\b", "*", name) for name in graph.names]
        self.names = list(dict.fromkeys(kinds))
        self.kinds = [self.names.index(kind) for kind in kinds]
        self.values = [np.zeros(1) for _ in self.names]
        rng = np.random.default_rng([graph.seed, 6])
        self.directions = [
            rng.standard_normal(x.shape, np.float32) * float(np.abs(x).mean() or 1)
            for x in graph.values
        ]

    def forward(self, values: Arrays) -> np.ndarray:
        rows = zip(self.graph.values, self.directions, self.kinds, strict=True)
        return self.graph.forward([x + values[i][0] * v if values[i][0] else x for x, v, i in rows])

    def backward(self, dy: np.ndarray) -> list[Any]:
        slopes = np.zeros((len(self.names), 1))
        for dx, v, i in zip(self.graph.backward(dy), self.directions, self.kinds, strict=True):
            slopes[i] += 0 if dx is None else np.vdot(dx, v)
        return list(slopes)
