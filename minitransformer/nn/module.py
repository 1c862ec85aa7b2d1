"""`Module`: an object that owns parameters and other modules, and finds them by their names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from minitransformer.autograd import Replaceable, Tensor
from minitransformer.backend import Array, choose_device, on_device_of, to_device, to_host
from minitransformer.errors import InputError

Self = TypeVar("Self", bound="Module")


class Parameter(Tensor):
    """A tensor that training changes."""

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)


class Module(metaclass=Replaceable):
    """Subclasses store parameters and modules as attributes (or in lists), and define `forward`."""

    training = True  # dropout acts only while this is set

    forward: Callable[..., Any]

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, even if it is tied, with a name such as "encoder.0.norm.gain"."""
        return [(name, x) for name, x in _walk("", self, set()) if isinstance(x, Parameter)]

    def parameters(self) -> list[Parameter]:
        return [parameter for _, parameter in self.named_parameters()]

    def named_modules(self) -> list[tuple[str, Module]]:
        return [(name, x) for name, x in _walk("", self, set()) if isinstance(x, Module)]

    def modules(self) -> list[Module]:
        return [module for _, module in self.named_modules()]

    def train(self: Self, mode: bool = True) -> Self:
        for module in self.modules():
            module.training = mode
        return self

    def eval(self: Self) -> Self:
        return self.train(False)

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def to(self: Self, device: str) -> Self:
        """Move the parameters to "cpu", to "cuda", or with "auto" to a GPU if one works."""
        name = choose_device(device).name
        return self._convert(lambda array: to_device(array, name))

    def double(self: Self) -> Self:
        """Turn the parameters into float64, for when exactness matters more than speed."""
        return self._convert(lambda array: array.astype(np.float64))

    def _convert(self: Self, convert: Callable[[Array], Array]) -> Self:
        for parameter in self.parameters():
            parameter.data = convert(parameter.data)
            parameter.grad = None if parameter.grad is None else convert(parameter.grad)
        return self

    def state_dict(self) -> dict[str, np.ndarray]:
        """A copy of each parameter, on the host."""
        return {name: to_host(x.data).copy() for name, x in self.named_parameters()}

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        """Copy `state` into the parameters. If it does not fit, nothing is changed."""
        parameters = dict(self.named_parameters())
        problems = [f"{name} is missing" for name in parameters if name not in state]
        problems += [f"{name} is not in the model" for name in state if name not in parameters]
        problems += [
            f"{name} has shape {state[name].shape} instead of {x.shape}"
            for name, x in parameters.items()
            if name in state and state[name].shape != x.shape
        ]
        if problems:
            more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
            raise InputError(f"The weights do not fit the model: {'; '.join(problems[:3])}{more}.")
        for name, x in parameters.items():
            x.data = on_device_of(x.data, state[name], x.dtype).copy()


def _walk(name: str, value: object, seen: set[int]) -> Iterator[tuple[str, object]]:
    """`value` and all that it holds, each object once, with dotted names."""
    if id(value) in seen:
        return
    seen.add(id(value))
    yield name, value
    children = vars(value) if isinstance(value, Module) else value
    if isinstance(children, list | tuple):
        children = dict(enumerate(children))
    if isinstance(children, dict):
        for key, child in children.items():
            yield from _walk(f"{name}.{key}" if name else str(key), child, seen)
