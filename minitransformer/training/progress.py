"""What training tells the user as it goes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from minitransformer.progress import NOTES, is_watched
from minitransformer.progress.bar import Bar
from minitransformer.runs.log import Row

BAR = "{percentage:3.0f}%|{bar}| step {n_fmt}/{total_fmt}{postfix}, {remaining} left"


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._bar: Bar | None = None

    def note(self, text: str) -> None:
        if not self.quiet:
            Bar.write(text, file=NOTES)

    @contextmanager
    def bar(self, step: int, steps: int) -> Iterator[None]:
        with Bar(
            initial=step,
            total=steps,
            disable=self.quiet,
            bar_format=BAR,
            mininterval=0.5 if is_watched() else 30,
            maxinterval=60,
            smoothing=0.05,
            dynamic_ncols=True,
        ) as self._bar:
            yield

    def show(self, row: Row, tokens_per_second: float) -> None:
        """Move the bar on to a row of the log."""
        assert self._bar is not None
        speed = f"{tokens_per_second:,.0f} tokens/s"
        self._bar.set_postfix_str(f"loss {row['loss']:.3f}, {speed}", refresh=False)
        self._bar.update(row["step"] - self._bar.n)
        if "valid_loss" in row:
            lines = [
                f"step {row['step']:,}: validation loss {row['valid_loss']:.3f}, "
                f"next token right {row['valid_accuracy']:.1%}"
            ]
            for sample in row["samples"][:1]:
                given, *_, produced = sample.values()
                lines += [f"    {_one_line(given)}", f" -> {_one_line(produced)}"]
            self.note("\n".join(lines))


def _one_line(text: str) -> str:
    """With line breaks and a terminal's control characters spelled out."""
    return re.sub("[\0-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
