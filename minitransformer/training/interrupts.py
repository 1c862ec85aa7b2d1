"""Ctrl-C, a notebook's stop button and SIGTERM wait for the step to end, so it can be saved."""

import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from minitransformer.files import WriteError

ECHO_SECONDS = 0.5  # `timeout` and some launchers deliver one signal twice


class Interrupted(KeyboardInterrupt):
    """Training was told to stop. The text says what is saved, and how to resume."""

    def __init__(self, text: str, signal_number: int) -> None:
        super().__init__(text)
        self.signal_number = signal_number


@contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """A list that the first signal is put in. A second one interrupts at once."""
    received: list[int] = []
    first_at = 0.0

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal first_at
        if not received:
            first_at = time.monotonic()
            received.append(number)
        elif time.monotonic() - first_at >= ECHO_SECONDS:
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()  # only it gets signals
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def resumable(path: Path) -> Iterator[None]:
    """If the block is cut short with no chance to save, still say how to go on."""
    try:
        yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        text = f"Stopped at once. The last save is whole. {how_to_resume(path)}"
        raise Interrupted(text, signal.SIGINT) from None
    except WriteError as error:
        raise WriteError(f"{error} {how_to_resume(path)}") from error.__cause__


def how_to_resume(path: Path) -> str:
    text = str(path)
    quoted = text if re.fullmatch(r"[\w./:+-]+", text) else f'"{text}"'
    return f"To go on, run `minitransformer train --resume {quoted}`, or mt.train(resume={text!r})."
