"""Integer inputs are taken for ids or masks. One that is really a variable must not slip by."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minitransformer.backend import to_host
from minitransformer.checking.measuring.differentiable import Graph
from minitransformer.checking.measuring.finite_differences import FiniteDifferences
from minitransformer.checking.options import CheckOptions
from minitransformer.checking.targets import graph_of


def as_floats(
    target: Any,
    inputs: Sequence[Any],
    keywords: dict[str, Any],
    options: CheckOptions,
    known: Graph,
) -> Iterator[tuple[str, Graph]]:
    """Each integer input that gets a gradient once it is floats: its name, and the graph then."""
    for place, x in enumerate(inputs):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if not (np.ndim(x) and to_host(x).dtype.kind in "iu"):
                    continue
                changed = [*inputs[:place], to_host(x).astype(float), *inputs[place + 1 :]]
                graph = graph_of(target, changed, keywords, options)
                new = next(i for i, name in enumerate(graph.names) if name not in known.names)
                dy = FiniteDifferences(graph, options.seed).dy(0)  # ones would hide a softmax
                gradient = graph.backward(dy)[new]
        except Exception:  # floats will not do, so these are ids or a mask
            continue
        if gradient is not None and gradient.any():  # zeros are a way to say None
            yield graph.names[new], graph
