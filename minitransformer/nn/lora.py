"""Low-rank adaptation (Hu et al., 2021): freeze a model, and train a small change to it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensor
from minitransformer.backend import on_device_of, to_host
from minitransformer.config_rules import COUNT, checked
from minitransformer.errors import InputError
from minitransformer.nn import initial
from minitransformer.nn.functional.arguments import require_shapes
from minitransformer.nn.layers import Linear
from minitransformer.nn.module import Frozen, Module

ALPHA = 16  # the change is scaled by ALPHA / rank. Stored runs depend on this number


class LoRALinear(Module):
    """A frozen linear layer, plus the change `scale * up @ down`, which starts at 0."""

    supports_cache = True

    def __init__(self, layer: Linear, rank: int) -> None:
        self.weight = Frozen(layer.weight)
        self.bias = None if layer.bias is None else Frozen(layer.bias)
        (out_features, in_features), self.scale = self.weight.shape, ALPHA / rank
        self.down = initial.uniform(rank, in_features, limit=1 / math.sqrt(in_features))
        self.up = initial.constant(out_features, rank, value=0)
        for adapter in (self.down, self.up):
            adapter.data = on_device_of(self.weight.data, adapter.data, self.weight.dtype)

    def forward(self, x: Tensor) -> Tensor:
        x, weight = as_tensor(x, like=self.down), self.weight.data
        rule = "x (..., in) and weight (out, in)"
        require_shapes(x.shape[-1:] == weight.shape[1:], "LoRALinear", rule, x=x, weight=weight)
        bias = None if self.bias is None else self.bias.data
        return apply(ops.LoRA, x, self.down, self.up, weight=weight, bias=bias, scale=self.scale)


def add_adapters(model: Module, rank: int) -> Module:
    """Give each `nn.Linear` inside `model` an adapter, and freeze all else. Returns `model`."""
    rank = checked("--lora", rank, COUNT)
    layers = [x for x in model.modules()[1:] if type(x) is Linear]
    if not layers:
        raise InputError(f"{type(model).__name__} holds no nn.Linear to give an adapter to.")
    if rank > (full := max(min(layer.weight.shape) for layer in layers)):
        raise InputError(f"--lora cannot be {rank}. No matrix of the model has a rank over {full}.")
    changes: dict[int, Any] = {id(x): Frozen(x) for x in model.parameters()}
    changes |= {id(layer): LoRALinear(layer, rank) for layer in layers}
    for module in model.modules():
        vars(module).update(_changed(vars(module), lambda x: changes.get(id(x), x)))
    return model


def merged_weights(model: Module) -> dict[str, np.ndarray]:
    """The weights of a model without adapters that computes the same."""
    weights = {name: to_host(x.data) for name, x in model.named_weights()}
    for name, layer in model.named_modules():
        if isinstance(layer, LoRALinear):
            change = layer.scale * weights.pop(f"{name}.up") @ weights.pop(f"{name}.down")
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + change
    return weights


def _changed(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _changed(x, change) for key, x in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_changed(x, change) for x in value)
    return change(value)
