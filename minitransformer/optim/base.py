"""What every optimiser does around its own rule."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from minitransformer.autograd import Replaceable, Tensor
from minitransformer.backend import Array, array_module
from minitransformer.errors import InputError, warn
from minitransformer.optim.groups import Params, parameter_groups, require_not_negative
from minitransformer.optim.state import restore_state, saved_state


class Optimizer(metaclass=Replaceable):
    """A subclass defines `update`. Arrays that it keeps in `state` are saved with a run.

    `params` lists tensors, or groups with settings of their own: {"params": [...], "lr": 0.1}.
    """

    _groups: Sequence[dict[str, Any]] = ()

    def __init__(self, params: Params, lr: float) -> None:
        require_not_negative(lr=lr)
        self._groups = parameter_groups(params, type(self))
        self.params = [param for group in self._groups for param in group["params"]]
        if type(self).update is Optimizer.update and any(len(x) > 1 for x in self._groups):
            warn("An optimiser with no `update` must read the settings in `param_groups` itself.")
        self.lr = lr
        self.steps = 0  # during an update: how many that parameter has had, with this one
        self.state: list[dict[str, Array]] = [{} for _ in self.params]

    @cached_property
    def _skipped(self) -> Counter[int]:
        """For each parameter's index, the steps at which it had no gradient."""
        return Counter()

    @cached_property
    def param_groups(self) -> tuple[ChainMap[str, Any], ...]:
        """To read and change a group's settings. One that it does not have is the optimiser's."""
        return tuple(ChainMap(group, vars(self)) for group in self._groups)

    def update(self, weight: Array, grad: Array, state: dict[str, Array]) -> Array:
        """The next value of one parameter, as a new array. `state` is that parameter's own."""
        raise NotImplementedError(f"{type(self).__name__} has no update method.")

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        if not self.steps:  # also if the user has started it afresh
            self._skipped.clear()
        self.steps += 1
        groups = {param: group for group in self._groups for param in group["params"]}
        for index, (param, state) in enumerate(zip(self.params, self.state, strict=True)):
            if param.grad is None:
                self._skipped[index] += 1
            else:
                own = {**groups.get(param, {}), "steps": self.steps - self._skipped[index]}
                self._update_with(own, param, state)

    def _update_with(self, own: dict[str, Any], param: Tensor, state: dict[str, Array]) -> None:
        """`update` reads self.lr, self.steps and the like. For the moment, they are `own`."""
        own.pop("params", None)
        if strangers := [name for name in own if not hasattr(self, name)]:
            raise InputError(f"A group sets {strangers[0]}, which the optimiser does not have.")
        usual = {name: getattr(self, name) for name in own}
        vars(self).update(own)
        try:
            weight = self.update(param.data, param.grad, state)
        finally:
            vars(self).update(usual)
        # A new array, so that a graph which saved the old weights stays right.
        param.data = array_module(weight).asarray(weight, dtype=param.dtype)

    def zero_grad(self) -> None:
        """Forget the gradients, which each `backward` would otherwise add to."""
        for param in self.params:
            param.grad = None

    def state_dict(self) -> dict[str, np.ndarray]:
        """A copy of the state on the host, with keys such as "3.mean" for parameter 3."""
        return saved_state(self)

    def load_state_dict(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from a `state_dict`. If it does not fit the parameters, nothing is changed."""
        restore_state(self, arrays)
