"""A run holds no code. It names the user's own parts, and says so when they are missing."""

from pathlib import Path

from minitransformer import nn, ops
from minitransformer.autograd import dispatch
from minitransformer.errors import InputError, warn

HOW = (
    "For parts from the course, name your work folder with --work FOLDER. From Python, open the "
    "run inside the same `with mt.override(...)` or `with course.your_parts()` blocks as it was "
    "trained in."
)


def active_parts(if_used: tuple[str, ...] = ()) -> dict[str, str]:
    """The overrides in force, as {"op Softmax": "MySoftmax"}; of some kinds only `if_used`."""
    return {
        label_of(original): entry.replacement.__name__
        for original, entry in dispatch.in_force().items()
        if entry.used or _kind(original) not in if_used
    }


def is_needed(part: str, resuming: bool) -> bool:
    """Without its modules a run is another model. Without its ops it may well be the same one."""
    return resuming or part.startswith("module")


def require_parts(path: Path, parts: dict[str, str], *, resuming: bool) -> None:
    active = active_parts()
    missing = {part: name for part, name in parts.items() if part not in active}
    if needed := {part: name for part, name in missing.items() if is_needed(part, resuming)}:
        raise InputError(f"{path} was trained with {_listed(needed)}. A run holds no code. {HOW}")
    if own_ops := {part: name for part, name in missing.items() if part.startswith("op ")}:
        warn(
            f"{path} was trained with {_listed(own_ops)}. The library's own will run instead, "
            f"which is right only if they compute the same. {HOW}"
        )


def trained_with(parts: dict[str, str]) -> dispatch.Overrides:
    """Those of the overrides in force that a run names."""
    return {ours: entry for ours, entry in dispatch.in_force().items() if label_of(ours) in parts}


def label_of(original: type) -> str:
    return f"{_kind(original)} {original.__name__}"


def _kind(original: type) -> str:
    if issubclass(original, ops.Op):
        return "op"
    return "module" if issubclass(original, nn.Module) else "optimiser"


def _listed(parts: dict[str, str]) -> str:
    return ", ".join(f"{name} for the {part}" for part, name in parts.items())
