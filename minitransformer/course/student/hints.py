"""Hints, one at a time. The last is the solution, explained."""

import sys
from collections import Counter
from inspect import cleandoc

from minitransformer.checking.printing import say
from minitransformer.course.authoring.catalogue import find_exercise
from minitransformer.course.authoring.solutions import unmarked

_shown: Counter[str] = Counter()


def hint(name: str) -> None:
    """Show one more hint than last time, below those that came before."""
    lesson, exercise = find_exercise(name)
    count = len(exercise.hints)
    _shown[name] += 1
    parts = [
        f"**Hint {number} of {count}.** {cleandoc(text)}"
        for number, text in enumerate(exercise.hints[: _shown[name]], start=1)
    ]
    if _shown[name] <= count:
        coming = "the next hint" if _shown[name] < count else "the solution"
        parts.append(f"*Run this cell again for {coming}.*")
    else:
        code = unmarked(lesson.cells[lesson.place_of(exercise)].text)
        parts += [f"**The solution.** {cleandoc(exercise.explanation)}", f"```python\n{code}\n```"]
    _show("\n\n".join(parts))


def _show(markdown: str) -> None:
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display({"text/markdown": markdown, "text/plain": markdown}, raw=True)
    else:
        say(markdown)
