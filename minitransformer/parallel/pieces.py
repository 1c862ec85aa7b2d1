"""Cutting an optimiser's step into equal work for each process."""

import math
from typing import Any, NamedTuple

from minitransformer.optim import SGD, Adam, Muon, Optimizer

LARGEST_PIECE = 2**15  # entries; the passes of Adam over so many stay in a core's own cache
CALL_COST = 2000  # starting on a piece takes as long as updating this many entries


class Piece(NamedTuple):
    parameter: int
    rows: Any  # a slice, or ... for all
    group: dict[str, Any]  # the settings that this parameter has of its own
    state_names: list[str]


def can_be_cut(optimizer: Optimizer) -> bool:
    """A user's optimiser may do anything, such as compare one parameter with another."""
    methods = (optimizer.step, optimizer.update)
    is_ours = all(method.__module__.startswith("minitransformer.optim.") for method in methods)
    has_begun = optimizer.steps > 0 and not optimizer._skipped.total()  # so all the state is there
    return type(optimizer) in (SGD, Adam, Muon) and is_ours and has_begun


def settings_of(optimizer: Optimizer) -> dict[str, Any]:
    return {k: x for k, x in vars(optimizer).items() if isinstance(x, int | float | tuple)}


def cut_into_pieces(optimizer: Any, parameters: list[Any], processes: int) -> list[list[Piece]]:
    """The costliest piece goes first, each to the process that has the least to do so far."""
    groups = {param: group for group in optimizer._groups for param in group["params"]}
    states, costs = dict(zip(optimizer.params, optimizer.state, strict=True)), []
    for index, param in enumerate(parameters):
        group = {name: x for name, x in groups[param].items() if name != "params"}
        whole, size = Piece(index, ..., group, sorted(states[param])), param.data.size
        if type(optimizer) is Muon and "velocity" in whole.state_names:
            costs.append((size * min(param.shape) // 10, whole))  # Muon needs the whole matrix
        elif (count := math.ceil(size / LARGEST_PIECE)) > 1:  # the others go entry by entry
            for i in range(count):
                rows = slice(len(param) * i // count, len(param) * (i + 1) // count)
                costs.append((size // count, whole._replace(rows=rows)))
        else:
            costs.append((size, whole))
    shares: list[list[Piece]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for cost, piece in sorted(costs, key=lambda pair: -pair[0]):
        idlest = loads.index(min(loads))
        shares[idlest].append(piece)
        loads[idlest] += cost + CALL_COST
    return shares
