"""Notes and progress bars: on standard error, or in a notebook as ordinary output."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TextIO, TypeVar

T = TypeVar("T")

DELAY_SECONDS = 1.0  # a phase that ends sooner shows no bar

_shown: ContextVar[bool | None] = ContextVar("progress", default=None)

# Importing pooch or huggingface_hub in a notebook would ask for ipywidgets, which we do not need.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs us. Spyder's does not count: its console is a terminal."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and "spyder_kernels" not in sys.modules


class _Notes:
    """Standard error, except in a notebook, which would show it on red as if something had failed.

    If its reader has gone, as after `2>&1 | head`, the work still goes on.
    """

    def _stream(self) -> TextIO:
        return sys.stdout if in_notebook() else sys.stderr

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream().write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream().flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream(), name)


NOTES: Any = _Notes()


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
    from minitransformer.progress.bar import Bar

    return Bar(
        items,
        desc=phase,
        total=total,
        leave=False,
        delay=DELAY_SECONDS,
        mininterval=0.5 if is_watched() else 2,
        bar_format="{desc}: {percentage:3.0f}%|{bar:20}| {remaining} left",
    )
