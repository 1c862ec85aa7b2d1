"""What an exercise is: its hints, and the stages in which it is checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Test = Callable[[Any, np.random.Generator], None]


class CheckFailed(AssertionError):
    """What is wrong with a student's work."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return str(self).splitlines()


class Stage(NamedTuple):
    title: str
    test: Test
    points: int


@dataclass(kw_only=True, eq=False)
class Exercise:
    name: str  # as in check("softmax", ...); no two in the course are alike
    defines: str  # the function or class that the student writes
    hints: Sequence[str]  # Markdown, the gentlest first
    explanation: str  # Markdown, shown with the solution after the last hint
    core: bool = True
    replaces: type | None = None  # the library's class that this stands in for in lesson 10
    forbidden: Sequence[Any] = ()  # functions, classes or packages that would do the work for it
    changes_arguments: bool = False  # as its job, so that it gets no note about that
    stages: list[Stage] = field(default_factory=list)

    def stage(self, title: str, points: int = 1) -> Callable[[Test], Test]:
        """Add `test(work, rng)`, which raises CheckFailed. It must also work when run alone."""

        def add(test: Test) -> Test:
            self.stages.append(Stage(title, test, points))
            return test

        return add
