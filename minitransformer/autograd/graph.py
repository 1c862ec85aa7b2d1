"""The computation graph, and the backward walk through it: the chain rule, once and for all."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from minitransformer.autograd.dispatch import suspended
from minitransformer.autograd.modes import watchers
from minitransformer.backend import Array, Shape, is_array
from minitransformer.errors import InputError
from minitransformer.ops import Op


class Node:
    """One application of an op.

    A node does not hold the op's result. So an array that no backward pass needs is freed as soon
    as the forward pass has moved on.
    """

    def __init__(self, op: Op, parents: Sequence[Vertex | None], output: Array, replaces: Any):
        self.op: Op | None = op  # None once backward has freed what the op saved
        self.name = type(op).__name__
        self.parents = parents  # one for each input; None where no gradient is needed
        self.shape: Shape = output.shape
        self.dtype = output.dtype
        self.replaces: type | None = replaces  # our op, if this one overrides it


Vertex = Any  # a Node, or a leaf: a Tensor that no op made. Both have a shape and a dtype.


class BackwardError(InputError):
    """A backward pass returned something that cannot be the gradients of its inputs."""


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
        for parent, gradient in zip(node.parents, _run_backward(node, dy), strict=True):
            if parent in useful:
                # A value that is used twice gets the sum. Never +=: ops may return shared arrays.
                known = gradients.get(parent)
                gradients[parent] = gradient if known is None else known + gradient
        if not retain_graph:
            node.op = None
    return gradients


def _run_backward(node: Node, dy: Array) -> list[Array | None]:
    """Call the op's backward pass, and make sure that it gave a gradient to each parent."""
    if node.op is None:
        raise InputError(
            f"Backward has already run through this {node.name}, and freed what it saved. "
            "Run the forward pass again, or pass retain_graph=True the first time."
        )
    if not hasattr(node.op, "backward"):
        raise BackwardError(f"{node.name} has no backward method.")
    with suspended(node.replaces) if node.replaces else nullcontext():
        result = node.op.backward(dy)
    gradients = list(result) if isinstance(result, tuple | list) else [result]
    for watcher in watchers.get():
        watcher.after_backward(node.op, dy, gradients)

    count = len(node.parents)
    if len(gradients) < count or any(extra is not None for extra in gradients[count:]):
        raise BackwardError(
            f"{node.name}.backward returned {len(gradients)} gradient(s) for {count} input(s). "
            "Return one for each positional input of forward, in the same order."
        )
    return [_checked(node, i, gradients[i]) for i in range(count)]


def _checked(node: Node, position: int, gradient: Any) -> Array | None:
    parent = node.parents[position]
    if parent is None:
        return None
    shape = getattr(gradient, "shape", None)
    if shape != parent.shape or not hasattr(gradient, "astype"):
        found = f"shape {shape}" if is_array(gradient) else repr(gradient)
        raise BackwardError(
            f"{node.name}.backward returned {found} for input {position}, "
            f"which needs an array of shape {parent.shape}."
        )
    return gradient.astype(parent.dtype, copy=False)
