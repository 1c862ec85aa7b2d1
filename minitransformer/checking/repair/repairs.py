"""Telling of the edits that passed: the line and the kind of slip first, and the fix on request."""

import ast
from collections.abc import Sequence
from difflib import ndiff
from textwrap import dedent
from typing import Any

from minitransformer.checking.repair.dataflow import (
    needed_in,
    simple_statements,
    variable,
    written_by,
)
from minitransformer.checking.repair.definitions import global_names
from minitransformer.checking.repair.edits import KINDS, Edit, spliced
from minitransformer.checking.repair.program import Line, Program


class Repair:
    def __init__(self, program: Program, edits: Sequence[Edit], right: Sequence[Any] = ()) -> None:
        """Each edit is a repair, the likeliest first. `right` statements are not blamed."""
        # New code can make up for a slip almost anywhere, so a smaller edit says more.
        edits = sorted(edits, key=lambda edit: edit.kind in ("expression", "gap"))
        self.kind = edits[0].kind
        self.lines, *others = (
            _lines_of(edit, program) for edit in edits[: 6 if self.kind == "gap" else 3]
        )
        self.alternatives = [lines[0] for lines in others if lines[0] not in self.lines]
        # Mending a variable wherever it is read could as well be done where it is set.
        self.sources = [] if self.kind == "variable" else _sources(program, edits[0])
        text = ast.unparse(ast.parse(spliced(program.text, edits[0].splices)))
        # An edit that goes round some lines does not show which of them was wrong.
        unused = [s for s in _left_unused(program, edits[0]) if s not in right]
        self.bypassed = [line for line in map(program.line_of, unused) if line not in self.lines]
        named = {*self.lines, *self.alternatives, *self.bypassed}
        self.sources = [line for line in self.sources if line not in named]
        changes = [line for line in ndiff(program.lines, text.split("\n")) if line[0] in "+-"]
        changes = [line for line in changes if line[1:].strip() not in ("", "pass")]
        changes.sort(key=lambda line: line[0] == "+" and self.kind != "place")
        code = dedent("\n".join(line[2:] for line in changes)).split("\n")
        self.fix = "\n".join(f"{a[0]} {b}" for a, b in zip(changes, code, strict=False))
        self.reads = global_names(text)  # what the repaired code still takes from outside

    def told(self, effect: str, quoted: Line | None = None) -> str:
        """`quoted` is a line that the reader has just seen."""
        if self.bypassed:
            lines = sorted({*self.bypassed, *self.lines})
            quotes = [str(line) for line in lines if line != quoted and len(lines) <= 3]
            return "\n".join(
                [*quotes, f"The mistake is within {listed(lines)}. A change there {effect}."]
            )
        text = f"{KINDS[self.kind]} A small change there {effect}."
        if rest := self.lines[1:]:
            text = f"{KINDS[self.kind]} A small change there and in {listed(rest)} {effect}."
        if self.alternatives:
            text += f" So does a change in {listed(self.alternatives, 'or')} instead."
        if self.sources:
            text += f" The value that it changes comes from {listed(self.sources)}."
        return text if self.lines[0] == quoted else f"{self.lines[0]}\n{text}"


def listed(lines: Sequence[Line], word: str = "and") -> str:
    *numbers, last = dict.fromkeys(f"{line.number}{line.elsewhere}" for line in sorted(lines))
    return f"lines {', '.join(numbers)} {word} {last}" if numbers else f"line {last}"


def _left_unused(program: Program, edit: Edit) -> list[ast.stmt]:
    """The statements that set a variable which, after the edit, leads to no result any more."""
    edited = ast.parse(spliced(program.text, edit.splices))
    lost = needed_in(program.tree) - needed_in(edited)
    return [s for s in simple_statements(program.tree) if written_by(s) & lost]


def _sources(program: Program, edit: Edit) -> list[Line]:
    """The line that last set the variable which an edit wraps."""
    node = min(edit.nodes, key=program.span)
    earlier = [s for s in simple_statements(program.tree) if s.lineno < node.lineno]
    setters = sorted((s for s in earlier if variable(node) in written_by(s)), key=program.span)
    return [program.line_of(s) for s in setters[-1:] if edit.kind != "order"]


def _lines_of(edit: Edit, program: Program) -> list[Line]:
    return list(dict.fromkeys(map(program.line_of, sorted(edit.nodes, key=program.span))))
