"""Settings of the whole process. The command line owns its process; the library changes none."""

import io
import sys


def use_utf8() -> None:
    """Print any language, and the same bytes whatever the system and locale."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
