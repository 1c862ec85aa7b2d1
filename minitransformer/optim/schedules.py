"""The learning rate of each update. Updates are counted from 1."""

import math

from minitransformer.errors import InputError


def paper_schedule(step: int, width: int, warmup: int, peak: float | None = None) -> float:
    """Equation 3 of the paper: a straight rise for `warmup` steps, then a fall like 1 / √step.

    The paper's peak is 1 / √(width · warmup). A warm-up of 0 starts at the peak.
    """
    _require_step(step, first=1)
    warmup = max(warmup, 1)
    peak = (width * warmup) ** -0.5 if peak is None else peak
    return peak * min(step / warmup, (warmup / step) ** 0.5)


def linear_schedule(step: int, steps: int, warmup: int, peak: float) -> float:
    """A straight rise for `warmup` steps, then a straight fall to 0 just after the last step."""
    _require_step(step, first=0)
    warmup = max(warmup, 1)
    if step <= warmup:
        return peak * step / warmup
    return peak * max(steps + 1 - step, 0) / max(steps + 1 - warmup, 1)


def cosine_schedule(step: int, steps: int, warmup: int, peak: float, floor: float = 0.0) -> float:
    """As `linear_schedule`, but the fall is half a wave of a cosine, and ends at `floor`."""
    height = linear_schedule(step, steps, warmup, 1.0)
    if step <= max(warmup, 1):
        return peak * height
    return floor + (peak - floor) * (1 - math.cos(math.pi * height)) / 2


def _require_step(step: int, first: int) -> None:
    if step < first:
        raise InputError(f"Updates are counted from 1, so step cannot be {step}.")
