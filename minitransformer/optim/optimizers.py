"""Optimisers: rules that turn a parameter's gradient into its next value."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from minitransformer.autograd import Replaceable, Tensor
from minitransformer.backend import Array, array_module, on_device_of, to_host
from minitransformer.errors import InputError


class Optimizer(metaclass=Replaceable):
    """A subclass defines `update`. Arrays that it keeps in `state` are saved with a run."""

    def __init__(self, params: Iterable[Tensor], lr: float) -> None:
        given = list(params) if isinstance(params, Iterable) else []
        if not given or not all(isinstance(param, Tensor) for param in given):
            raise InputError("An optimiser needs a list of tensors, such as model.parameters().")
        require_not_negative(lr=lr)
        self.params = list(dict.fromkeys(given))  # a tied parameter is stepped once
        self.lr = lr
        self.steps = 0  # during an update, this counts that update too
        self.state: list[dict[str, Array]] = [{} for _ in self.params]

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """The next value of one parameter, as a new array. `state` is that parameter's own."""
        raise NotImplementedError(f"{type(self).__name__} has no update method.")

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        self.steps += 1
        for param, state in zip(self.params, self.state, strict=True):
            if param.grad is not None:
                # A new array, so that a graph which saved the old weights stays right.
                weight = self.update(param.data, param.grad, state)
                param.data = array_module(weight).asarray(weight, dtype=param.dtype)

    def zero_grad(self) -> None:
        for param in self.params:
            param.grad = None

    def state_dict(self) -> dict[str, np.ndarray]:
        """A copy of the state on the host, with keys such as "3.mean" for parameter 3."""
        arrays = {"steps": np.array(self.steps)}
        for index, state in enumerate(self.state):
            arrays |= {f"{index}.{name}": to_host(x).copy() for name, x in state.items()}
        return arrays

    def load_state_dict(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.steps = int(arrays["steps"].item())
        for index, param in enumerate(self.params):
            prefix = f"{index}."
            self.state[index] = {
                name.removeprefix(prefix): on_device_of(param.data, array).copy()
                for name, array in arrays.items()
                if name.startswith(prefix)
            }


class SGD(Optimizer):
    """A step against the gradient, or with momentum against a decaying sum of gradients."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr)
        require_not_negative(momentum=momentum, weight_decay=weight_decay)
        self.momentum, self.weight_decay = momentum, weight_decay

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        if self.momentum:
            grad = state["velocity"] = self.momentum * state.get("velocity", 0) + grad
        return decayed(weight, self.lr * self.weight_decay) - self.lr * grad


class Adam(Optimizer):
    """Kingma and Ba (2015): each entry moves by its mean gradient over its root mean square.

    `weight_decay` is the decoupled kind, as in PyTorch's AdamW, and shrinks matrices only.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr)
        if not all(0 <= beta < 1 for beta in betas):
            raise InputError(f"Both betas must be at least 0 and below 1, not {betas}.")
        require_not_negative(eps=eps, weight_decay=weight_decay)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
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


def require_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not value >= 0:
            raise InputError(f"{name} must be a number from 0 up, not {value}.")


def decayed(weight: Array, rate: float) -> Array:
    """Weight decay pulls matrices toward zero. Biases and gains are left alone."""
    return weight * (1 - rate) if rate and weight.ndim >= 2 else weight
