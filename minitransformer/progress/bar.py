"""The one progress bar: text in a terminal, and HTML in a notebook. This file loads tqdm."""

import re
from collections.abc import Iterable
from html import escape
from typing import Any

from tqdm import tqdm

from minitransformer.progress import NOTES, in_notebook

REDRAW_SECONDS = 0.2  # Jupyter drops the output of a kernel that sends too many messages
HTML = '<progress value="{}" max="{}" style="width: 16em; max-width: 100%"></progress> '


class Bar(tqdm):
    """In a notebook it is one output that is replaced as it goes, so it needs no widgets."""

    def __init__(self, items: Iterable | None = None, **options: Any) -> None:
        self._is_html = in_notebook()
        self._output: Any = None  # IPython's handle, from the first drawing on
        super().__init__(items, file=NOTES, gui=self._is_html, **options)
        if self._is_html and not self.disable:
            self.mininterval: float = max(self.mininterval, REDRAW_SECONDS)
            if not self.delay:
                self.refresh()

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if not self._is_html:
            return super().display(msg, pos)
        state: dict[str, Any] = {**self.format_dict, "ncols": None}  # no terminal's width applies
        line = self.format_meter(**state)
        words = re.sub(r"\|.*?\|", ",", line, count=1).strip()  # without the bar of characters
        picture = HTML.format(self.n, self.total) if self.total else ""
        return self._draw(line, f"<div>{picture}{escape(words)}</div>")

    def clear(self, nolock: bool = False) -> None:
        """A terminal's bar makes way for a note. In a notebook, the note goes below it."""
        if not self._is_html:
            super().clear(nolock)

    def close(self) -> None:
        """What is drawn last is what a saved notebook keeps."""
        if self._is_html and not self.disable:
            if self.leave and (self.n or self._output):
                self.display()
            elif self._output:
                self._draw("", "")
        super().close()

    def _draw(self, text: str, html: str) -> None:
        from IPython.display import display

        data = {"text/plain": text, "text/html": html}
        if self._output:
            self._output.update(data, raw=True)
        else:
            self._output = display(data, raw=True, display_id=True)
