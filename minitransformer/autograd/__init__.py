"""Tensors, the graph that they record, and the walk back through it."""

from minitransformer.autograd.anomaly import detect_anomaly
from minitransformer.autograd.graph import Node
from minitransformer.autograd.modes import Watcher, no_grad, watch
from minitransformer.autograd.overrides import Replaceable, override
from minitransformer.autograd.tensor import Tensor, apply, as_tensor, as_tensors, grad

__all__ = [
    "Node",
    "Replaceable",
    "Tensor",
    "Watcher",
    "apply",
    "as_tensor",
    "as_tensors",
    "detect_anomaly",
    "grad",
    "no_grad",
    "override",
    "watch",
]
