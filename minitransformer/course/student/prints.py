"""A student's prints. A check calls their code hundreds of times, and training far more often."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import TextIOBase
from types import CodeType, FrameType

LONGEST = 40  # lines


class Prints(TextIOBase):
    """A stream that keeps what each function of one module printed in its latest call."""

    def __init__(self, module: str) -> None:
        self.module, self._stream, self._is_listening = module, sys.stdout, False
        self._calls: dict[CodeType, tuple[FrameType, list[str]]] = {}

    encoding = "utf-8"

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Also to standard error, since a grader gives no marks to a cell that writes there."""
        self._is_listening = True
        try:
            with redirect_stdout(self), redirect_stderr(self):
                yield
        finally:
            self._is_listening = False

    def write(self, text: str) -> int:
        if not self._is_listening:  # a logger that was set up meanwhile still writes here
            return self._stream.write(text)
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_globals.get("__name__") != self.module:
            if frame.f_globals.get("__name__") in ("pdb", "bdb"):  # a debugger must be seen at once
                return self._stream.write(text)
            frame = frame.f_back
        if frame is not None:
            if self._calls.get(frame.f_code, (None,))[0] is not frame:
                self._calls[frame.f_code] = frame, []
            self._calls[frame.f_code][1].append(text)
        return len(text)

    def text(self) -> str:
        lines = "".join(text for _, texts in self._calls.values() for text in texts).splitlines()
        more = [f"... and {len(lines) - LONGEST} more lines"] if len(lines) > LONGEST else []
        return "\n".join(lines[:LONGEST] + more)


def without_prints(code: str) -> str:
    """`code` with each print that has its lines to itself turned into a comment."""
    lines = code.split("\n")
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Expr) and ast.unparse(node).startswith("print("):
            first, last = node.lineno - 1, node.end_lineno or 0
            margin = lines[first][: node.col_offset]
            rest = lines[last - 1].encode()[node.end_col_offset :].strip()
            if margin.isspace() and not rest.startswith(b";"):
                lines[first:last] = [f"{margin}# {line.strip()}" for line in lines[first:last]]
                lines[first] = lines[first].replace("#", "pass  #", 1)
    return "\n".join(lines)
