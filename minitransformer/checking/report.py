"""The result of a check, for a terminal and for a notebook."""

from __future__ import annotations

import sys
import textwrap
from base64 import b64encode
from contextvars import copy_context
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

from minitransformer.checking import pictures
from minitransformer.checking.diagnosing.findings import Finding
from minitransformer.checking.examination import Examination
from minitransformer.checking.measuring.differentiable import Call
from minitransformer.checking.measuring.finite_differences import FiniteDifferences
from minitransformer.checking.printing import printable
from minitransformer.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SHOWN = 5  # findings
LINE = 96  # characters
NO_CAUSE = (
    "No known cause fits these numbers. Compare each line of the backward pass with your "
    "derivation, on the smallest input that fails."
)


class Report:
    """What `gradcheck` found. It is true only if the check passed."""

    def __init__(self, target: str, examinations: list[Examination]) -> None:
        failures = [finding for e in examinations for finding in e.failures]
        self.target = target
        self.findings = failures or [finding for e in examinations for finding in e.doubts]
        self.outcome = "fail" if failures else "inconclusive" if self.findings else "pass"
        self.causes = list(dict.fromkeys(name for f in self.findings for name in f.causes))
        self.ops = list(dict.fromkeys(f.op for f in failures if f.op))  # those at fault
        errors = [error for e in examinations for error in e.errors.values()]
        self.max_error = max(errors, default=float("nan"))  # relative; NaN if none was measured
        self.notes: list[str] = []
        self.leads: list[str] = []  # from the source of the first op at fault
        self.fix: str | None = None  # a small edit of it that passes, as a diff
        self._examinations = examinations
        self._context = copy_context()  # pictures are drawn later, under the same overrides

        main = examinations[0]
        if main.zero and self.outcome == "pass":
            self.notes.append(f"The output does not depend on {_some(main.zero)}: gradient 0.")
        if len(main.wrong) > len(main.failures):
            others = [main.fd.function.names[i] for i in main.wrong[len(main.failures) :]]
            self.notes.append(f"Also wrong: the gradient for {_some(others)}.")

    def note_integers(self, name: str, outcome: str) -> None:
        """The input `name` has a gradient but holds integers. A copy in floats had `outcome`."""
        if outcome != "fail":
            self.notes.append(f"{name} holds integers. As floats, the outcome is {outcome}.")
            return
        cure = "The target has a gradient for it, which fails as floats. Give it floats to see why."
        headline = f"{name} was not checked, because it holds integers."
        self.findings.append(Finding(headline, {"integers": cure}, input=name))
        self.outcome, self.causes = "inconclusive", ["integers"]

    def first_faulty_call(self) -> Call | None:
        function = self._examinations[0].fd.function
        return function if isinstance(function, Call) else None

    def explain_crash(self, text: str) -> None:
        """Give `text` in place of the words of the exception that backward raised."""
        finding = self.findings[0]
        finding.headline = f"{finding.op}.backward raised {type(finding.exception).__name__}."
        self.leads.append(text)

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def __str__(self) -> str:
        lines = self.lines()
        if self.leads:
            lines += ["", *self.leads]
        elif self.outcome == "fail" and not all(finding.causes for finding in self.findings):
            lines += ["", _wrapped(NO_CAUSE, "")]
        return printable("\n".join(lines))

    __repr__ = __str__

    def lines(self) -> list[str]:
        """What was measured, without the leads."""
        lines = [_wrapped(self._headline(), "")]
        for finding in self.findings[:MOST_SHOWN]:
            lines += ["", _wrapped(finding.headline, "")]
            details = finding.lines() if self.outcome == "fail" else finding.causes.values()
            paragraphs = [_wrapped(line, "  ") for line in details]
            # One fault often spoils several gradients, and needs explaining only once.
            again = [text for text in paragraphs if text in lines and "cause (" in text.lower()]
            lines += [text for text in paragraphs if text not in again]
            lines += ["  Cause: as above."] if again else []
        if len(self.findings) > MOST_SHOWN:
            lines += ["", f"There are {len(self.findings) - MOST_SHOWN} more in report.findings."]
        return lines + [_wrapped(note, "") for note in self.notes]

    def plot_jacobians(self, name: str | None = None) -> Figure:
        """The analytic and numeric Jacobians of an input, by default the worst, and their gap."""
        return self._context.run(pictures.jacobians, *self._variable(name))

    def plot_step_sizes(self, name: str | None = None) -> Figure:
        """The error against the step of the finite differences, which shows why it is 1e-6."""
        return self._context.run(pictures.step_sizes, *self._variable(name))

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(str(self))}</pre>{self._picture_html()}'

    def _picture_html(self) -> str:
        try:
            figure = self.plot_jacobians()
        except InputError:  # there is no gradient to draw, and the text says why
            return ""
        picture = BytesIO()
        figure.savefig(picture, format="png", dpi=150)
        return (
            '<img alt="The analytic and numeric Jacobians, and their difference" '
            f'style="max-width: 100%" width="{round(figure.get_figwidth() * 100)}" '
            f'src="data:image/png;base64,{b64encode(picture.getvalue()).decode()}">'
        )

    def _headline(self) -> str:
        if self.outcome == "inconclusive":
            return f"The gradient check of {self.target} is inconclusive."
        if self.outcome == "fail":
            inside = self.ops and self.ops != [self.target]
            blame = f" The fault is in {' and '.join(self.ops)}." if inside else ""
            return f"The gradient check of {self.target} failed.{blame}"
        main = self._examinations[0]
        counts = [
            (main.entries, "entry", "entries"),
            (main.directions, "random direction", "random directions"),
        ]
        work = " and ".join(f"{n} {one if n == 1 else many}" for n, one, many in counts if n)
        return (
            f"The gradient check of {self.target} passed: largest relative error "
            f"{self.max_error:.1e} over {work}."
        )

    def _variable(self, name: str | None) -> tuple[FiniteDifferences, int]:
        main = self._examinations[0]
        if name is None:
            names = main.fd.function.names
            concerned = [f.input for f in self.findings if f.input in names]
            worst = max(main.errors, key=main.errors.__getitem__, default=names[0])
            name = concerned[0] if concerned else worst
        for examination in self._examinations:
            if name in examination.fd.function.names:
                return examination.fd, examination.fd.function.names.index(name)
        raise unknown("input", name, main.fd.function.names)


class GradientError(AssertionError):
    """A failed gradient check. Its text is the diagnosis, and `.report` has the details."""

    def __init__(self, text: str, report: Report | None = None) -> None:
        super().__init__(text)
        self.report = report
        self._is_drawn = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # a report holds live ops, and stays in its own process

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback, if nothing catches the error."""
        shell = sys.modules["IPython"].get_ipython()
        # IPython asks twice: for the screen, and for its history.
        should_draw, self._is_drawn = hasattr(shell, "kernel") and not self._is_drawn, True
        if should_draw and self.report is not None and (html := self.report._picture_html()):
            sys.modules["IPython.display"].display({"text/html": html}, raw=True)
        return [f"GradientError: {self}"]


class InconclusiveWarning(UserWarning):
    """A gradient check could neither pass nor fail. Its text says why."""


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, LINE, initial_indent=indent, subsequent_indent=2 * indent, break_on_hyphens=False
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
