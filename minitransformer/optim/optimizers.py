"""SGD and Adam: rules that turn a parameter's gradient into its next value."""

import math

from minitransformer.backend import Array, array_module
from minitransformer.errors import InputError
from minitransformer.optim.base import Optimizer
from minitransformer.optim.groups import Params, require_not_negative


class SGD(Optimizer):
    """A step against the gradient, or with momentum against a decaying sum of gradients."""

    state_names = ("velocity",)

    def __init__(
        self, params: Params, lr: float, momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr)
        require_not_negative(momentum=momentum, weight_decay=weight_decay)
        self.momentum, self.weight_decay = momentum, weight_decay

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """The next value of one parameter."""
        if self.momentum:
            grad = state["velocity"] = self.momentum * state.get("velocity", 0) + grad
        return decayed(weight, self.lr * self.weight_decay) - self.lr * grad


class Adam(Optimizer):
    """Kingma and Ba (2015): each entry moves by its mean gradient over its root mean square.

    `weight_decay` is the decoupled kind, as in PyTorch's AdamW, and shrinks matrices only.
    """

    state_names = ("mean", "square")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        for pair in (group.get("betas", betas) for group in self._groups):
            if not all(0 <= beta < 1 for beta in pair):
                raise InputError(f"Both betas must be at least 0 and below 1, not {pair}.")
        require_not_negative(eps=eps, weight_decay=weight_decay)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """The next value of one parameter."""
        xp, (beta1, beta2) = array_module(weight), self.betas
        if not state:
            state["mean"], state["square"] = xp.zeros_like(weight), xp.zeros_like(weight)
        state["mean"] += (1 - beta1) * (grad - state["mean"])
        state["square"] += (1 - beta2) * (grad * grad - state["square"])
        # Both averages start at 0, so after t steps they are too small by a factor of 1 - beta^t.
        # The step is lr (mean / mean_share) / (√(square / square_share) + eps), with the scalars
        # gathered so that they cost no pass over the arrays.
        mean_share, root_share = 1 - beta1**self.steps, math.sqrt(1 - beta2**self.steps)
        step = state["mean"] / (xp.sqrt(state["square"]) + self.eps * root_share)
        step *= self.lr * root_share / mean_share
        return decayed(weight, self.lr * self.weight_decay) - step


def decayed(weight: Array, rate: float) -> Array:
    """Weight decay pulls matrices toward zero. Biases and gains are left alone."""
    return weight * (1 - rate) if rate and weight.ndim >= 2 else weight
