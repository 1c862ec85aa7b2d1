"""A picture of the graph behind a tensor."""

from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer import plots
from minitransformer.autograd import Node, Tensor
from minitransformer.autograd.graph import topological_order
from minitransformer.backend import to_host
from minitransformer.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_graph(y: Tensor, /, **named: Tensor) -> "Figure":
    """Draw how `y` was computed. Keywords name tensors in it, as in draw_graph(y, x=x, h=h).

    Constants are left out, as they are in the graph itself.
    """
    if not all(isinstance(tensor, Tensor) for tensor in [y, *named.values()]):
        raise InputError("draw_graph() takes tensors, as in draw_graph(y, x=x).")
    names = {tensor.vertex: name for name, tensor in named.items()}
    tensors = {tensor.vertex: tensor for tensor in [y, *named.values()]}
    places = {vertex: place for place, vertex in enumerate(topological_order(y.vertex))}
    nodes, edges = [], []
    for vertex, place in places.items():
        if isinstance(vertex, Node):
            label = f"{names[vertex]} = {vertex.name}" if vertex in names else vertex.name
            detail = _brief(tensors[vertex].data) if vertex in tensors else str(vertex.shape or "")
            nodes.append(plots.GraphNode(label, detail))
            edges += [(places[parent], place) for parent in vertex.parents if parent is not None]
        else:
            gradient = "" if vertex.grad is None else f"\ngrad {_brief(vertex.grad)}"
            detail = _brief(vertex.data) + gradient
            nodes.append(plots.GraphNode(names.get(vertex, "leaf"), detail, "leaf"))
    return plots.graph(nodes, edges)


def _brief(array: Any) -> str:
    """A number or a short vector in full; anything larger by its shape."""
    array = to_host(array)
    if array.ndim > 1 or array.size > 3:
        return str(array.shape)
    numbers = ", ".join(f"{number:.3g}" for number in np.ravel(array))
    return f"[{numbers}]" if array.ndim else numbers
