"""From the arguments of `gradcheck` to a `Graph` that shares nothing with the caller."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from minitransformer.autograd import Tensor, apply
from minitransformer.autograd.dispatch import replacement_for
from minitransformer.backend import is_array
from minitransformer.checking.measuring.differentiable import Graph, argument_names, private_copy
from minitransformer.checking.options import CheckOptions
from minitransformer.errors import InputError
from minitransformer.nn import Module
from minitransformer.ops import Op


def is_op(target: Any) -> bool:
    return isinstance(target, type) and issubclass(target, Op)


def graph_of(
    target: Any, inputs: Sequence[Any], keywords: dict[str, Any], options: CheckOptions
) -> Graph:
    name, function, module = _unpack(target)
    signature = cast(Any, replacement_for(target)).forward if is_op(target) else function
    names = argument_names(signature, len(inputs), skip=int(is_op(target)))

    parameters = module.named_parameters() if module is not None else []
    leaves: dict[str, Tensor] = {}
    arguments = [_argument(n, x, leaves) for n, x in zip(names, inputs, strict=True)]
    if not leaves and not parameters:  # plain numbers are settings, unless they are all there is
        inputs = [np.array(x) if isinstance(x, float) else x for x in inputs]
        arguments = [_argument(n, x, leaves) for n, x in zip(names, inputs, strict=True)]

    rng = np.random.default_rng([options.seed, 1])
    weights = [x for _, x in module.named_weights()] if module is not None else []
    for weight in weights:
        weight.data = private_copy(weight.data)
    for path, parameter in parameters:
        if parameter.requires_grad:
            parameter.data = varied(parameter.data, rng) if options.randomize else parameter.data
            leaves[f"self.{path}" if path in leaves else path] = parameter

    leaves = {path: leaf for path, leaf in leaves.items() if leaf.data.size}
    if not leaves:
        raise InputError(
            f"There is no gradient to check in {name}: it was given no floats, and it has no "
            "parameters. Pass its inputs after it, as in gradcheck(MyOp, x). Integer and boolean "
            "inputs are skipped, so write [1.0, 2.0] for [1, 2]."
        )
    run = partial(function, *arguments, **private_copy(keywords))
    values = [leaf.data for leaf in leaves.values()]
    size = sum(weight.data.size for weight in weights)
    return Graph(name, list(leaves), values, list(leaves.values()), run, options.seed, size)


def varied(value: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random values of about the same size and sign. Gains of 1 and biases of 0 hide mistakes."""
    if value.any():
        return np.array(value * rng.uniform(0.5, 1.5, value.shape))
    fan_in = value.shape[-1] if value.ndim > 1 else 1
    return np.array(rng.normal(0, 0.3 / math.sqrt(max(fan_in, 1)), value.shape))


def without_ones_and_zeros(graph: Graph, seed: int) -> Graph | None:
    """`graph` with each all-ones or all-zeros variable varied. None if it has no such variable."""
    plain = [not x.any() or bool((x == 1).all()) for x in graph.values]
    rng = np.random.default_rng([seed, 2])
    values = [varied(x, rng) if p else x for x, p in zip(graph.values, plain, strict=True)]
    return replace(graph, values=values) if any(plain) else None


def _unpack(target: Any) -> tuple[str, Callable[..., Any], Module | None]:
    """The target's name, the function to call, and our own copy of its module, if it has one."""
    if is_op(target):
        _require_usable(replacement_for(target))
        return replacement_for(target).__name__, partial(apply, target), None
    if isinstance(target, Module):
        if not hasattr(target, "forward"):
            raise InputError(f"{type(target).__name__} has no forward method. Write that first.")
        module = _copied(target)
        own_call = type(module).__call__ is not Module.__call__
        return type(target).__name__, module if own_call else module.forward, module
    owner = getattr(target, "__self__", target)
    if isinstance(owner, Module):  # a method, such as model.loss
        module = _copied(owner)
        return f"{type(owner).__name__}.{target.__name__}", partial(target.__func__, module), module
    if isinstance(owner, Op):
        name = type(owner).__name__
        raise InputError(f"Pass the class itself: gradcheck({name}, ...), without brackets.")
    if isinstance(target, type) and issubclass(target, Module):
        raise InputError(f"Build the module first: gradcheck({target.__name__}(...), x).")
    if isinstance(target, type) and hasattr(target, "forward"):
        raise InputError(f"Make it an op first: class {target.__name__}(mt.Op).")
    if not callable(target):
        raise InputError(
            "The first argument of gradcheck is an Op class, a function of tensors or a module, "
            f"not {type(target).__name__}. The inputs come after it: gradcheck(MyOp, x)."
        )
    name = getattr(target, "__name__", "<lambda>")
    return "the function" if name == "<lambda>" else name, target, None


def _require_usable(op_class: type) -> None:
    if not hasattr(op_class, "forward"):
        raise InputError(f"{op_class.__name__} has no forward method. Write that first.")
    try:
        op_class()
    except TypeError as error:
        raise InputError(
            f"{op_class.__name__} cannot be built without arguments ({error}). An op takes its "
            "settings as keywords of forward: def forward(self, x, *, eps)."
        ) from error


def _copied(module: Module) -> Module:
    try:
        return copy.deepcopy(module)  # tied parameters stay tied
    except Exception as error:
        raise InputError(
            f"gradcheck works on a copy of {type(module).__name__}, but copying it failed: "
            f"{error}. Remove the attribute that cannot be copied."
        ) from error


def _argument(name: str, value: Any, leaves: dict[str, Tensor]) -> Any:
    """A copy of `value` to call the target with. Its floats become tensors, noted in `leaves`."""
    if isinstance(value, list | tuple):
        if any(isinstance(part, Tensor) or is_array(part) for part in value):
            return [_argument(f"{name}[{i}]", part, leaves) for i, part in enumerate(value)]
        try:
            array = np.array(value)
        except ValueError:  # rows of different lengths
            return value
        value = array if array.dtype.kind == "f" else value
    data = value.data if isinstance(value, Tensor) else value
    if is_array(data) and data.dtype.kind == "c":
        raise InputError(f"{name} is complex, and gradcheck works with real numbers only.")
    if is_array(data) and data.dtype.kind == "f":
        leaves[name] = Tensor(private_copy(data), requires_grad=True)
        return leaves[name]
    return private_copy(value)
