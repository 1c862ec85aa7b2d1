"""Ctrl-C, a stop button, SIGTERM and a hang-up wait for the step to end, so it can be saved."""

import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from minitransformer.errors import InputError
from minitransformer.files import WriteError
from minitransformer.runs.folder import CONFIG, RunFolder

ECHO_SECONDS = 0.5  # `timeout` and some launchers deliver one signal twice
HANG_UP = getattr(signal, "SIGHUP", None)  # a closed terminal, which may send it several times


class Interrupted(KeyboardInterrupt):
    """Training was told to stop. The text says what is saved, and how to resume."""

    def __init__(self, text: str, signal_number: int) -> None:
        super().__init__(text)
        self.signal_number = signal_number


def stop_signals() -> list[int]:
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # the last is Ctrl-Break on Windows
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    return [n for n in numbers if n != HANG_UP or signal.getsignal(n) != signal.SIG_IGN]  # nohup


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
        elif time.monotonic() - first_at >= ECHO_SECONDS and number != HANG_UP:
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()  # only it gets signals
    numbers = stop_signals() if in_main_thread else []
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextmanager
def resumable(folder: RunFolder) -> Iterator[None]:
    """If the block is cut short with no chance to save, say what is in the folder."""
    try:
        yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(f"Stopped at once. {what_is_left(folder)}", signal.SIGINT) from None
    except InputError as error:
        if folder.is_draft or isinstance(error, WriteError) and folder.has(CONFIG):
            error.args = (f"{error} {what_is_left(folder)}",)
        raise


def what_is_left(folder: RunFolder) -> str:
    if folder.is_draft:
        return f"The new run was not saved, and the earlier one is still in {folder.path}."
    if not folder.has(CONFIG):
        return "Nothing was saved."
    text = str(folder.path)
    quoted = text if re.fullmatch(r"[\w./:+-]+", text) else f'"{text}"'
    return f"To go on, run `minitransformer train --resume {quoted}`, or mt.train(resume={text!r})."
