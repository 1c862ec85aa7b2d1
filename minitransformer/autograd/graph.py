"""The computation graph, and the backward walk through it: the chain rule, once and for all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from minitransformer.autograd.passes import run_backward
from minitransformer.backend import Array, Shape
from minitransformer.errors import InputError
from minitransformer.ops import Op


class Node:
    """One application of an op.

    A node does not hold the op's result. So an array that no backward pass needs is freed as soon
    as the forward pass has moved on.
    """

    def __init__(self, op: Op, parents: Sequence[Vertex | None], output: Array) -> None:
        self.op: Op | None = op  # None once backward has freed what the op saved
        self.name = type(op).__name__
        self.parents = parents  # one for each input; None where no gradient is needed
        self.shape: Shape = output.shape
        self.dtype = output.dtype

    def shares(self, dy: Array) -> Iterable[tuple[Vertex | None, Array]]:
        """Run the op's backward pass. Returns (parent, its share of the gradient) pairs."""
        if self.op is None:
            raise InputError(
                f"Backward has already run through this {self.name}, and freed what it saved. "
                "Run the forward pass again, or pass retain_graph=True the first time."
            )
        return zip(self.parents, run_backward(self.op, dy, self.parents), strict=True)


Vertex = Any  # a Node, or a leaf: a Tensor that no op made. Both have a shape and a dtype.


def topological_order(root: Vertex) -> list[Vertex]:
    """Everything that `root` depends on, parents first. A loop, as graphs outgrow recursion."""
    order, seen, stack = [], set(), [(root, False)]
    while stack:
        vertex, parents_done = stack.pop()
        if parents_done:
            order.append(vertex)
        elif vertex not in seen:
            seen.add(vertex)
            stack.append((vertex, True))
            if isinstance(vertex, Node):
                stack.extend((parent, False) for parent in vertex.parents if parent is not None)
    return order


def backpropagate(
    root: Vertex, dy: Array, wanted: set[Vertex] | None, retain_graph: bool
) -> dict[Vertex, Array]:
    """The gradient of each wanted vertex that `root` depends on. None wants every leaf."""
    order = topological_order(root)
    if wanted is None:
        wanted = {vertex for vertex in order if not isinstance(vertex, Node)}
    useful, nodes = set(wanted), []  # only nodes that lead back to a wanted vertex have to run
    for vertex in order:
        if isinstance(vertex, Node) and not useful.isdisjoint(vertex.parents):
            useful.add(vertex)
            nodes.append(vertex)

    gradients = {root: dy}
    # Children come before parents, so a node's gradient is complete when its turn comes.
    for node in reversed(nodes):
        dy = gradients[node] if node in wanted else gradients.pop(node)
        for parent, share in node.shares(dy):
            if parent in useful:
                # A value that is used twice gets the sum. Never +=: ops may return shared arrays.
                gradients[parent] = gradients[parent] + share if parent in gradients else share
        if not retain_graph:
            node.op = None
    return gradients
