"""`Module`: an object that owns parameters and other modules, and finds them by their names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from minitransformer.autograd import Replaceable, Tensor
from minitransformer.autograd.updates import assigned
from minitransformer.backend import is_array
from minitransformer.errors import warn
from minitransformer.nn.state import HasState

Self = TypeVar("Self", bound="Module")

read_only = ContextVar("read_only", default=False)  # while threads share the modules


class ReadOnlyModule(BaseException):
    """A module that threads share tried to store something. parallel/threads.py catches this."""


class Parameter(Tensor):
    """A tensor that training changes."""

    _is_parameter = True

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)


class Frozen(Tensor):
    """A weight that is neither trained nor saved, but moves with its module. It is not copied."""

    def __init__(self, data: Any) -> None:
        self.data, self.requires_grad = data.data if isinstance(data, Tensor) else data, False


class Module(HasState, metaclass=Replaceable):
    """Subclasses store parameters and modules as attributes (or in lists), and define `forward`."""

    training = True  # dropout acts only while this is set

    forward: Callable[..., Any]

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def __setattr__(self, name: str, value: Any) -> None:
        if read_only.get():
            raise ReadOnlyModule(f"{type(self).__name__} stores self.{name}")
        is_plain = type(value) is Tensor or is_array(value)
        if is_plain and isinstance(old := vars(self).get(name), Parameter):
            value = assigned(f"{type(self).__name__}.{name}", old, value)
        super().__setattr__(name, value)

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, even if it is tied, with a name such as "encoder.0.norm.gain"."""
        weights = [(name, x) for name, x in walk(self) if isinstance(x, Tensor) and x._is_weight()]
        for name in (name for name, x in weights if not isinstance(x, Parameter)):
            warn(f"{name} needs a gradient, but only an nn.Parameter is trained and saved.")
        return [(name, x) for name, x in weights if isinstance(x, Parameter)]

    def parameters(self) -> list[Parameter]:
        """What an optimiser takes: the parameters without their names."""
        return [parameter for _, parameter in self.named_parameters()]

    def named_weights(self) -> list[tuple[str, Tensor]]:
        """The parameters, and the weights that LoRA has frozen."""
        frozen = [(name, x) for name, x in walk(self) if isinstance(x, Frozen)]
        return [*self.named_parameters(), *frozen]

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, named "", and then each that it holds."""
        return [(name, x) for name, x in walk(self) if isinstance(x, Module)]

    def modules(self) -> list[Module]:
        """The modules without their names."""
        return [module for _, module in self.named_modules()]

    def train(self: Self, mode: bool = True) -> Self:
        """Turn dropout on, here and in every module inside."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self: Self) -> Self:
        """Turn dropout off, here and in every module inside."""
        return self.train(False)

    def zero_grad(self) -> None:
        """Forget the gradients, which each `backward` would otherwise add to."""
        for parameter in self.parameters():
            parameter.grad = None


def walk(value: object, name: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """`value` and all that it holds, each object once, with dotted names."""
    seen, stack = set() if seen is None else seen, [(name, value)]
    while stack:
        name, value = stack.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield name, value
        children = vars(value) if isinstance(value, Module) else value
        if isinstance(children, (list, tuple)):
            children = dict(enumerate(children))
        if isinstance(children, dict):
            stack += [(f"{name}.{k}" if name else str(k), x) for k, x in children.items()][::-1]
