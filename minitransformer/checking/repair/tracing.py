"""Stopping code that never ends, between two of its lines and on any system."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType
from typing import Any

COPY = "<copy>"  # the module and the file of every copy of a user's code
LONGEST_LINE = 0.1  # seconds that one line can count for, so that a slow import is not a loop


class Endless(BaseException):
    """Not an Exception, which the stopped code might catch."""

    def __init__(self, frame: FrameType, line: int) -> None:
        self.frame, self.line = frame, line  # where the loop starts


class Timer:
    """Gives each call into the code of one module so many seconds, and so many lines.

    `watch` is shown each frame of other code that starts during such a call.
    """

    _count: int

    def __init__(
        self,
        module: str,
        seconds: float,
        lines: float = math.inf,
        watch: Callable[[FrameType], None] | None = None,
    ) -> None:
        self.module, self.seconds, self.lines, self.watch = module, seconds, lines, watch
        self._outermost: FrameType | None = None

    def on_event(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self._count += 1
            if self._count < 1000 or not self._count % 31:  # after a while, the clock costs most
                self._look(frame)
        elif event == "call":
            if frame.f_globals.get("__name__") != self.module:
                return self.watch(frame) if self._outermost and self.watch else None
            if self._outermost is None:
                self._outermost, self._last = frame, perf_counter()
                self._spent, self._count = 0.0, 0
                self._tops: dict[FrameType, int] = {}
        elif event == "return" and frame is self._outermost:
            self._outermost = None
        return self.on_event

    def _look(self, frame: FrameType) -> None:
        now = perf_counter()
        self._spent += min(now - self._last, LONGEST_LINE)
        self._last = now
        if self._spent > 0.9 * self.seconds or self._count > self.lines:
            self._count = (
                self._count if self._count > self.lines else 0
            )  # so that no line is missed
            self._find_loop(frame)

    def _find_loop(self, frame: FrameType) -> None:
        """Near the end, note each frame's top line. The outermost frame that moves has the loop."""
        self._tops[frame] = min(frame.f_lineno, self._tops.get(frame, frame.f_lineno))
        if self._spent > self.seconds or self._count > self.lines:
            caller = frame.f_back
            while caller is not None:
                frame, caller = caller if caller in self._tops else frame, caller.f_back
            self._outermost = None
            raise Endless(frame, self._tops[frame])


@contextmanager
def tracing(on_event: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    """Set a trace function. A debugger keeps the lines, so under one nothing is stopped."""
    hooks: Any = (
        (sys.getprofile, sys.setprofile) if sys.gettrace() else (sys.gettrace, sys.settrace)
    )
    get, put = hooks
    before = get()
    put(on_event)
    try:
        yield
    finally:
        put(before)
