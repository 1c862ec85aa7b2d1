"""Notes and progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

DELAY_SECONDS = 1.0  # a phase that ends sooner shows no bar

_shown: ContextVar[bool | None] = ContextVar("progress", default=None)


class _Unfailing:
    """Standard error. If its reader has gone, as after `2>&1 | head`, the work still goes on."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


STDERR: Any = _Unfailing()


def is_watched() -> bool:
    """Whether someone sees the bars. If not, they would only fill a log file."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Commands and `train` show bars. A plain call of the library shows only downloads."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def is_shown() -> bool:
    return bool(_shown.get())


def is_quiet() -> bool:
    return _shown.get() is False


def tracked(items: Iterable[T], phase: str, total: int | None = None) -> Iterable[T]:
    """The same items, with a bar if going through them takes a while."""
    if not _shown.get():
        return items
    from tqdm import tqdm

    return tqdm(
        items,
        desc=phase,
        total=total,
        leave=False,
        file=STDERR,
        delay=DELAY_SECONDS,
        mininterval=0.5 if is_watched() else 2,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| {remaining} left",
    )
