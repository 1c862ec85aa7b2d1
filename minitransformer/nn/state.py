"""A module's parameters as a whole: moving, saving, loading, counting and printing them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from minitransformer import files
from minitransformer.backend import Array, choose_device, on_device_of, to_device, to_host
from minitransformer.errors import InputError

Self = TypeVar("Self", bound="HasState")


class HasState:
    """The base class of `Module`."""

    named_parameters: Callable[[], list[tuple[str, Any]]]
    named_weights: Callable[[], list[tuple[str, Any]]]
    named_modules: Callable[[], list[tuple[str, Any]]]

    def to(self: Self, device: str) -> Self:
        """Move the parameters to "cpu", to "cuda", or with "auto" to a GPU if one works."""
        name = choose_device(device).name
        return self._convert(lambda array: to_device(array, name))

    def double(self: Self) -> Self:
        """Turn the parameters into float64, for when exactness matters more than speed."""
        return self._convert(lambda array: array.astype(np.float64))

    def _convert(self: Self, convert: Callable[[Array], Array]) -> Self:
        for _, parameter in self.named_weights():
            parameter.data = convert(parameter.data)
            parameter.grad = None if parameter.grad is None else convert(parameter.grad)
        return self

    def state_dict(self) -> dict[str, np.ndarray]:
        """A copy of each parameter, on the host."""
        return {name: to_host(x.data).copy() for name, x in self.named_parameters()}

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        """Copy `state` into the parameters. If it does not fit, nothing is changed."""
        for name, x in self._fitting(state).items():
            x.data = on_device_of(x.data, state[name], x.dtype).copy()

    def _adopt(self: Self, state: Mapping[str, Array]) -> Self:
        """Take the very arrays of `state`, so that a large model is not in memory twice."""
        for name, x in self._fitting(state).items():
            x.data = state[name]
        return self

    def _fitting(self, state: Mapping[str, Array]) -> dict[str, Any]:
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
        return parameters

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters to a safetensors file. A crash leaves the old file as it was."""
        files.write_arrays(Path(path).expanduser(), self.state_dict())

    def load(self: Self, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote into this module, which must have been built the same way."""
        try:
            state, _ = files.read_arrays(Path(path).expanduser())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} as a safetensors file: {error}") from error
        self.load_state_dict(state)
        return self

    def __repr__(self) -> str:
        """The tree of modules, each with the shapes of its own parameters and its total size."""
        lines, parents = [], [""]
        for path, module in self.named_modules():
            while path and not path.startswith(parents[-1]):
                parents.pop()
            own = [f"{n} {x.shape}" for n, x in module.named_parameters() if "." not in n]
            label = f"{'  ' * len(parents)}{path.removeprefix(parents[-1])}: " if path else ""
            size = f", {size_of(module):,} parameters" if module.parameters() else ""
            lines.append(f"{label}{type(module).__name__}({', '.join(own)}){size}")
            parents += [f"{path}."] if path else []
        return "\n".join(lines)


def size_of(module: HasState) -> int:
    return sum(parameter.data.size for _, parameter in module.named_parameters())


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Turn dropout off for a block. Afterwards each module is in the mode that it was in."""
    modes = [(module, module.training) for module in model.modules()]
    if not any(mode for _, mode in modes):  # as for each token that a language model writes
        yield
        return
    model.eval()
    try:
        yield
    finally:
        model.train(modes[0][1])  # a user's own `train` may do more than set the flag
        for module, mode in modes:
            module.training = mode
