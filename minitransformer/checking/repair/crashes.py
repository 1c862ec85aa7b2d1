"""Saying why a line raised an error, in terms of its own operands."""

import ast
import re
from collections import defaultdict
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.dataflow import variable, variables
from minitransformer.checking.repair.program import Program
from minitransformer.checking.repair.recording import Recording

ON_SHAPES = re.compile("gufunc|broadcast|not aligned|reshape|dimension|axes don't|same shape|axis")
SHAPE = r"[^(]*?\(([\w .,+/-]*,[\w .,+/-]*)\)"  # the next in a docstring, such as (..., T, K)
LETTERS = {"heads": "H", "head_width": "K", "width": "D"}  # of the arguments that are lengths
PRODUCT = "A matrix product needs as many columns on its left as there are rows on its right."


def crash_of(run: Recording, documented: Program) -> str | None:
    """Our words for the error that ended `run`. Axes are named by `documented`'s docstrings."""
    error, source = run.error, run.program.source
    if "truth value of an array" in str(error) and run.latest is not None:
        return _array_as_condition(run)
    node: Any = run.unfinished[-1] if run.unfinished else None
    if isinstance(error, AttributeError) and node and "." in (name := variable(node) or ""):
        is_saved = name in variables(run.program.tree, ast.Store)
        return None if is_saved else f"Nothing has saved `{name}`."
    if "does not support ufuncs" in str(error):
        return "NumPy's functions do not work on tensors. Use their own methods, or those of F."
    if type(error) is TypeError and node:
        parts = [getattr(node, "func", node)] if "not callable" in str(error) else _operands(node)
        kinds = [f"`{source(x)}` is {_kind(run.last[x])}" for x in parts if x in run.last]
        kinds = [text for text in kinds if not text.endswith("module")]
        return f"Python says: {error}\nHere {', and '.join(kinds)}." if kinds else None
    if type(error) not in (ValueError, np.exceptions.AxisError) or not ON_SHAPES.search(str(error)):
        return None
    if node is None:  # every expression has a value, so it did not fit where it was assigned
        node = run.latest and run.program.statement_of(run.latest)
    operands = [x for x in _operands(node) if isinstance(run.last.get(x), np.ndarray | Tensor)]
    if not operands:
        return None
    letters = _letters(run, documented)
    lines = [f"    `{source(x)}` is {_in_letters(run.last[x].shape, letters)}" for x in operands]
    is_product = "gufunc" in str(error) or "not aligned" in str(error)
    reason = PRODUCT if is_product else f"NumPy says: {str(error).strip()}"
    is_plain = isinstance(node, ast.BinOp) and not is_product and "broadcast" in str(error)
    if is_plain and isinstance(node.op, ast.MatMult):
        reason = "In a matrix product, the axes before the last two must match."
    elif is_plain:
        reason = "Axes are lined up from the right, and each pair must be equal or have a 1."
    return "\n".join(["The shapes do not fit:", *lines, reason])


def _array_as_condition(run: Recording) -> str | None:
    node: Any = run.latest
    parent = run.program.parents[node]
    is_test = getattr(parent, "test", None) is node or isinstance(parent, ast.BoolOp | ast.UnaryOp)
    if not is_test:
        return "It asks whether a whole array is true, as Python's own max, min and `in` do."
    text = f"`{run.program.source(node)}` is an array, which is neither true nor false."
    if name := variable(node):
        return f"{text} To ask whether there is one, write `{name} is not None`."
    return f"{text} A condition takes one value, and np.where takes one for each entry."


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    return "None" if value is None else f"of type {type(value).__name__}"


def _operands(node: Any) -> list[ast.AST]:
    if isinstance(node, ast.Call):
        owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        return owner + [part for x in node.args for part in getattr(x, "elts", [x])]
    if isinstance(node, ast.Assign | ast.AugAssign):
        return [node.value]
    return list(ast.iter_child_nodes(node)) if isinstance(node, ast.expr) else []


def _letters(run: Recording, documented: Program) -> dict[int, str]:
    """The letter for each length, where only one letter has that length in this call."""
    names: dict[int, set[str]] = defaultdict(set)
    seen: list[Any] = []  # in self-attention one array is given twice, and S is T
    for function, arguments in run.arguments.items():
        parameters, docstring = documented.docstrings.get(function.name, ([], ""))
        for name, value in zip(parameters, arguments, strict=False):
            letter = LETTERS.get(name, name)
            if type(value) is int and letter.isupper():
                names[value].add(letter)
            shape = re.search(rf"\b{name}\b{SHAPE}", docstring)
            if shape and hasattr(value, "shape") and not any(value is other for other in seen):
                seen.append(value)
                for length, letter in _named_axes(shape[1], value.shape):
                    names[length].add(letter)
    shortest = {n: {x for x in each if len(x) == min(map(len, each))} for n, each in names.items()}
    return {n: " or ".join(sorted(each)) for n, each in shortest.items() if n != 1}


def _named_axes(described: str, shape: tuple[int, ...]) -> list[tuple[int, str]]:
    letters = [letter for letter in map(str.strip, described.split(",")) if letter]
    if letters[:1] == ["..."]:
        batch = ["B", "H" if letters[-1] == "K" else "T"]
        letters[:1] = batch[: max(0, len(shape) - len(letters) + 1)]
    return list(zip(shape, letters, strict=True)) if len(letters) == len(shape) else []


def _in_letters(shape: tuple[int, ...], letters: dict[int, str]) -> str:
    named = ", ".join(letters.get(length, str(length)) for length in shape)
    named = f"({named}{',' * (len(shape) == 1)})"
    return named if named == str(shape) else f"{named} = {shape}"
