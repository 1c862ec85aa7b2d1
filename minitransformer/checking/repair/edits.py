"""Small edits of a program, each with the kind of slip that it would undo."""

from collections.abc import Sequence
from typing import Any, NamedTuple

# What a failure says of the line. None of these gives the fix away.
KINDS = {
    "variable": "It uses the wrong variable.",
    "transpose": "Look at its transposes, and at the order of its axes.",
    "axis": "It works along the wrong axis.",
    "shape": "An axis is lost, or is not where broadcasting needs it.",
    "operator": "One of its operators is wrong.",
    "sign": "A sign is wrong.",
    "brackets": "Its parts are grouped wrongly.",
    "constant": "One of its numbers is wrong.",
    "index": "An index, a slice or a count is wrong.",
    "order": "Things stand in the wrong order.",
    "function": "It calls the wrong function, or reads the wrong attribute.",
    "argument": "A call has an argument too few or too many.",
    "spelling": "It spells an argument as PyTorch does.",
    "type": "A value has the wrong type.",
    "condition": "Its condition is wrong.",
    "guard": "It runs in a case in which it should not.",
    "missing": "A step, a factor or a term is missing from it.",
    "extra": "It has a step, a factor or a term too many.",
    "copy": "Two names share one object, so changing one changes the other.",
    "result": "Its result does not go where it is needed.",
    "statement": "It is the wrong kind of statement.",
    "needless": "It does something that should not be done.",
    "place": "It is in the wrong place: look at its indentation, and at the lines around it.",
    "return": "Nothing is returned after it.",
    "gap": "A step is missing next to it.",
    "expression": "Part of it computes the wrong thing.",
}


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Edit(NamedTuple):
    kind: str
    cost: float  # the likelier slips cost less, and are tried first
    nodes: tuple[Any, ...]  # where to point
    splices: tuple[Splice, ...]

    def only(self, places: Sequence[int]) -> "Edit":
        """With only some of its splices."""
        nodes = [self.nodes[i] for i in places] if len(self.nodes) > 1 else self.nodes
        return self._replace(nodes=tuple(nodes), splices=tuple(self.splices[i] for i in places))


def spliced(text: str, splices: Sequence[Splice]) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text
