"""The error for a user's mistake, and the warning for a likely one."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from types import FrameType


class InputError(ValueError):
    """A mistake that the user can mend. Its text gives the cause and the cure.

    The command line prints it without a traceback, and exits with status 2.
    """


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = list(known)
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def warn(text: str) -> None:
    """Warn at the user's own line, however deep inside the library we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and package_of(frame) in ("minitransformer", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def package_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]
