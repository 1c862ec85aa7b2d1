"""A run holds no code. It names the user's own parts, and says so when they are missing."""

from pathlib import Path

from minitransformer import nn, ops
from minitransformer.autograd import dispatch
from minitransformer.errors import InputError, warn


def active_parts(built: bool = False) -> dict[str, str]:
    """The overrides in force, as {"op Softmax": "MySoftmax"}. `built` skips unused modules."""
    return {
        _label(original): entry.replacement.__name__
        for original, entry in dispatch.in_force().items()
        if entry.used or not (built and _kind(original) == "module")
    }


def require_parts(path: Path, parts: dict[str, str], *, resuming: bool) -> None:
    """Without its modules a run is another model. Without its ops it may well be the same one."""
    active = active_parts()
    missing = {part: name for part, name in parts.items() if part not in active}
    needed = {part: name for part, name in missing.items() if resuming or part.startswith("module")}
    if needed:
        raise InputError(
            f"{path} was trained with {_listed(needed)}. A run holds no code, so open it from "
            "Python, inside the same `with mt.override(...)` blocks as it was trained in."
        )
    if own_ops := {part: name for part, name in missing.items() if part.startswith("op ")}:
        warn(
            f"{path} was trained with {_listed(own_ops)}. The library's own will run instead, "
            "which is right only if they compute the same."
        )


def trained_with(parts: dict[str, str]) -> dispatch.Overrides:
    """Those of the overrides in force that a run names."""
    return {ours: entry for ours, entry in dispatch.in_force().items() if _label(ours) in parts}


def _label(original: type) -> str:
    return f"{_kind(original)} {original.__name__}"


def _kind(original: type) -> str:
    if issubclass(original, ops.Op):
        return "op"
    return "module" if issubclass(original, nn.Module) else "optimiser"


def _listed(parts: dict[str, str]) -> str:
    return ", ".join(f"{name} for the {part}" for part, name in parts.items())
