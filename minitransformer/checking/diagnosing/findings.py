"""What a check can find, and how each finding is worded."""

from dataclasses import dataclass, field

Causes = dict[str, str]  # the name of each cause that fits, and its explanation
Index = tuple[int, ...]


@dataclass
class Finding:
    """One thing that is wrong, or that could not be decided."""

    headline: str
    causes: Causes = field(default_factory=dict)
    op: str | None = None  # the class at fault
    input: str | None = None  # the input or parameter whose gradient it concerns
    index: Index | None = None  # the worst entry,
    analytic: float | None = None  # its gradient by the backward pass,
    numeric: float | None = None  # and by finite differences
    context: str | None = None  # where in a larger target the op ran
    exception: Exception | None = None  # what backward raised

    def lines(self) -> list[str]:
        lines = [self.context] if self.context else []
        if self.index is not None:
            analytic, numeric = _told_apart(self.analytic, self.numeric)
            lines.append(
                f"Worst entry: {entry_name(self.input, self.index)}. "
                f"Backward gives {analytic}, but nudging the entry gives {numeric}."
            )
        label = "Cause" if self.index is None else "Likely cause"
        lines += [f"{label} ({name}): {text}" for name, text in self.causes.items()]
        return lines


def entry_name(name: str | None, index: Index) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else str(name)


def _told_apart(a: float | None, b: float | None) -> tuple[str, str]:
    """Both numbers, with enough digits to show that they differ."""
    digits = next((n for n in range(5, 12) if f"{a:.{n - 1}g}" != f"{b:.{n - 1}g}"), 12)
    return f"{a:.{digits}g}", f"{b:.{digits}g}"
