"""Muon (Jordan et al., 2024): momentum, orthogonalised by a Newton-Schulz iteration."""

import math

from minitransformer.autograd import Tensor
from minitransformer.backend import Array
from minitransformer.optim.groups import Params, require_not_negative
from minitransformer.optim.optimizers import Adam


class Muon(Adam):
    """A matrix moves equally far in each direction that its momentum has, strong or faint.

    That suits the matrices of hidden layers. Biases and gains take Adam's step, and so does a
    group with "use_muon": False, which is where embeddings belong.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0.95,
        weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        use_muon: bool = True,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)
        require_not_negative(momentum=momentum)
        self.momentum, self.use_muon = momentum, use_muon

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """The next value of one parameter."""
        if weight.ndim != 2 or not self.use_muon:
            return super().update(weight, grad, state)
        return self._matrix_update(weight, grad, state)

    def _matrix_update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """Of one matrix, or of a stack of them."""
        velocity = state["velocity"] = self.momentum * state.get("velocity", 0) + grad
        direction = orthogonalized(grad + self.momentum * velocity)  # Nesterov's look ahead
        # Its entries have a root mean square of 1 / √(longer side). Adam's steps have about 0.2,
        # so with this factor one learning rate suits both (Liu et al., 2025).
        step = self.lr * 0.2 * math.sqrt(max(weight.shape[-2:])) * direction
        return weight * (1 - self.lr * self.weight_decay) - step

    def _state_names_for(self, param: Tensor) -> tuple[str, ...]:
        group = next(group for group in self.param_groups if param in set(group["params"]))
        return ("velocity",) if param.ndim == 2 and group["use_muon"] else self.state_names


def orthogonalized(x: Array) -> Array:
    """Roughly U Vᵀ, for x = U Σ Vᵀ: the same directions, with singular values near 1.

    a x + b (x xᵀ) x + c (x xᵀ)² x leaves U and V alone, and takes each singular value σ to
    a σ + b σ³ + c σ⁵. Five rounds of that bring every σ from 0.002 to 1 into 0.68 to 1.21.
    """
    if x.shape[-2] > x.shape[-1]:  # so that x xᵀ is the smaller square
        return orthogonalized(x.mT).mT
    a, b, c = 3.4445, -4.7750, 2.0315
    x = x / ((x * x).sum(axis=(-2, -1), keepdims=True) ** 0.5 + 1e-12)  # now no σ is above 1
    for _ in range(5):
        gram = x @ x.mT
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
