"""A rough gradient check, for trying many backward passes: one slope for each variable."""

import numpy as np

from minitransformer.checking.measuring.differentiable import Differentiable

STEP = 1e-6  # as a share of the size of a variable's largest entry


class Glance:
    def __init__(self, function: Differentiable, seed: int = 0) -> None:
        rng, values = np.random.default_rng([seed, 5]), function.values
        self.dy = rng.normal(size=function.forward(values).shape)
        self.directions = [rng.normal(size=x.shape) * (np.abs(x).max() or 1) for x in values]
        self.slopes = []
        for i, direction in enumerate(self.directions):
            up, down = (
                function.forward([*values[:i], values[i] + h * direction, *values[i + 1 :]])
                for h in (STEP, -STEP)
            )
            self.slopes.append(np.sum(self.dy * (up - down)) / (2 * STEP))

    def agrees(self, function: Differentiable) -> bool:
        """Whether the backward pass of `function`, which has the same forward pass, gives them."""
        rows = zip(function.backward(self.dy), self.directions, self.slopes, strict=True)
        return all(
            np.shape(gradient) == direction.shape
            and abs(np.sum(gradient * direction) - slope) <= 1e-4 * abs(slope) + 1e-7
            for gradient, direction, slope in rows
        )
