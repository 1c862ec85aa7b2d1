"""What gets checked: a function from float64 arrays to one array, with a backward pass.

A `Graph` runs a whole target through the engine. A `Call` is one op from it, run on its own.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from minitransformer.autograd import Tensor, Watcher, dispatch, grad, watch
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import Array, is_array, seeded, to_host
from minitransformer.errors import InputError
from minitransformer.ops import Op

Arrays = Sequence[np.ndarray]


class Differentiable(Protocol):
    name: str
    names: list[str]  # of the variables: the inputs and parameters whose gradients are checked
    values: list[np.ndarray]

    def forward(self, values: Arrays) -> np.ndarray: ...

    def backward(self, dy: np.ndarray) -> list[Any]:
        """A gradient for each variable, at `self.values`."""


@dataclass
class Graph:
    name: str
    names: list[str]
    values: list[np.ndarray]
    leaves: list[Tensor]  # the tensors through which `run` reads the variables
    run: Callable[[], Any]
    seed: int
    weights: int = 0  # how many numbers the target's module holds

    def forward(self, values: Arrays) -> np.ndarray:
        with forward_only():
            outputs = [y.data for y in self._outputs(values)]
        return np.array(outputs[0] if len(outputs) == 1 else np.concatenate(outputs, None), float)

    def backward(self, dy: np.ndarray) -> list[Any]:
        with forward_only(record=True):
            outputs = self._outputs(self.values)
        totals: list[Any] = [None] * len(self.leaves)
        parts = np.split(dy.reshape(-1), np.cumsum([y.data.size for y in outputs])[:-1])
        for y, part in zip(outputs, parts, strict=True):
            if y.requires_grad:
                gradients = grad(y, self.leaves, part.reshape(y.shape), retain_graph=True)
                totals = [
                    new if old is None else old if new is None else old + new
                    for old, new in zip(totals, gradients, strict=True)
                ]
        return totals

    def calls(self, values: Arrays) -> list[Call]:
        """Every op that the forward pass runs, in order."""
        copies = [value.copy() for value in values]  # an op may write into its inputs
        known = {id(c): (n, v) for c, n, v in zip(copies, self.names, values, strict=True)}
        recorder = _Recorder(known)
        with forward_only(record=True), watch(recorder):
            self._outputs(copies)
        return recorder.calls

    def _outputs(self, values: Arrays) -> list[Tensor]:
        for leaf, value in zip(self.leaves, values, strict=True):
            leaf.data = value
        with seeded(self.seed):  # the same dropout masks every time
            result = self.run()
        parts = result if isinstance(result, tuple | list) else [result]
        outputs = [y for y in parts if isinstance(y, Tensor)]
        # A bare array has left the graph, and the check will say so.
        outputs = outputs or [Tensor(y) for y in parts if is_array(y) or isinstance(y, float)]
        if not outputs:
            raise InputError(f"{self.name} must return a tensor, but it returned {result!r}.")
        return outputs


@dataclass
class Call:
    op_class: type[Op]
    inputs: list[Any]  # every positional input, also None, ids and constants
    options: dict[str, Any]
    needs: tuple[bool, ...]
    origins: list[str | None]  # the variable of the whole target that each input is, if any

    def __post_init__(self) -> None:
        self.name = self.op_class.__name__
        self.input_names = argument_names(self.op_class.forward, len(self.inputs), skip=1)
        self.positions = [i for i, needed in enumerate(self.needs) if needed]
        self.names = [self.input_names[i] for i in self.positions]
        self.values = [self.inputs[i] for i in self.positions]

    def forward(self, values: Arrays) -> np.ndarray:
        return np.array(self.start(self.arguments(values))[1], float)

    def backward(self, dy: np.ndarray) -> list[Any]:
        op, _ = self.start(self.arguments(self.values))
        gradients = self.finish(op, dy.copy())
        return [gradients[i] if i < len(gradients) else None for i in self.positions]

    def arguments(self, values: Arrays) -> list[Any]:
        """Fresh copies of the inputs, with `values` in the places of the variables."""
        changed = dict(zip(self.positions, values, strict=True))
        return [private_copy(changed.get(i, x)) for i, x in enumerate(self.inputs)]

    def start(self, arguments: list[Any], options: dict[str, Any] | None = None) -> tuple[Op, Any]:
        """A new op after its forward pass, and its output."""
        op = self.op_class()
        op.needs_input_grad = self.needs
        with dispatch.inside(self.op_class):
            return op, op.forward(*arguments, **(options or private_copy(self.options)))

    def finish(self, op: Op, dy: np.ndarray) -> list[Any]:
        """All that the backward pass returns."""
        with dispatch.inside(self.op_class):
            result = op.backward(dy)
        return list(result) if isinstance(result, tuple | list) else [result]

    def with_option(self, name: str, value: Any) -> Call:
        return replace(self, options={**self.options, name: value})


class _Recorder(Watcher):
    def __init__(self, known: dict[int, tuple[str, np.ndarray]]) -> None:
        self.known = known
        self.calls: list[Call] = []

    def after_forward(
        self, op: Op, inputs: Sequence[Array | None], options: dict[str, Any], output: Array
    ) -> None:
        found = [self.known.get(id(x)) or (None, private_copy(x)) for x in inputs]
        origins, arrays = [name for name, _ in found], [x for _, x in found]
        self.calls.append(
            Call(type(op), arrays, private_copy(options), op.needs_input_grad, origins)
        )


def private_copy(value: Any) -> Any:
    """`value` with each array in it copied to the host, and floats as float64."""
    if isinstance(value, Tensor):
        return Tensor(private_copy(value.data))
    if is_array(value):
        return np.array(to_host(value), float if value.dtype.kind == "f" else None, order="C")
    if type(value) in (tuple, list):
        return type(value)(private_copy(part) for part in value)
    if type(value) is dict:
        return {name: private_copy(part) for name, part in value.items()}
    return value


def argument_names(function: Any, count: int, skip: int = 0) -> list[str]:
    """The names of the first `count` positional arguments, after `skip` such as self."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][skip:]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "inputs")
    return (names + [f"{rest}[{i}]" for i in range(count)])[:count]
