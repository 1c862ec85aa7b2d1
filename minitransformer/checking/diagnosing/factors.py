"""Putting a name to a constant factor: 2, N, √K, 1/√K."""

import math
from collections.abc import Iterator

import numpy as np

from minitransformer.checking.diagnosing.findings import Causes
from minitransformer.checking.measuring.differentiable import Call
from minitransformer.checking.measuring.jacobians import Jacobian


def sign_and_factor(c: float, jacobian: Jacobian, what: str = "The gradient") -> Causes:
    """The causes of a gradient that is c times what it should be."""
    causes = {}
    if c < 0:
        causes["sign"] = (
            f"{what} has the wrong sign. Look for a lost minus, or a subtraction turned round."
        )
    if not math.isclose(abs(c), 1, rel_tol=2e-6):
        text = f"{what} is {abs(c):.6g} times what it should be."
        if readings := list(_readings(abs(c), jacobian))[:3]:
            text += f" That is {'; or '.join(readings)}."
        causes["factor"] = f"{text} Look for a constant that is missing, or there twice."
    return causes


def _readings(c: float, jacobian: Jacobian) -> Iterator[str]:
    if math.isclose(c, 2, rel_tol=1e-5):
        yield "a factor of 2 too many"
    if math.isclose(c, 0.5, rel_tol=1e-5):
        yield "1/2, as if the 2 from a square were lost"
    for n, meaning in _counts(jacobian).items():
        root = math.sqrt(n)
        for value, text in (
            (root, f"√K for K = {n}, {meaning}"),
            (1 / root, f"1/√K for K = {n}, {meaning}"),
            (n, f"N = {n}, {meaning} (a sum in place of a mean?)"),
            (1 / n, f"1/N for N = {n}, {meaning} (a mean in place of a sum?)"),
            (n / (n - 1), f"N/(N - 1) for N = {n}, {meaning}"),
            ((n - 1) / n, f"(N - 1)/N for N = {n}, {meaning}"),
        ):
            if math.isclose(c, value, rel_tol=1e-5) and (n > 2 or "N - 1" not in text):
                yield text
    for name, value in _settings(jacobian).items():
        if math.isclose(c, value, rel_tol=1e-5):
            yield name
        elif math.isclose(c * value, 1, rel_tol=1e-5):
            yield f"1 over {name}"


def _counts(jacobian: Jacobian) -> dict[int, str]:
    """The lengths that a constant may come from, the likeliest first."""
    fd = jacobian.fd
    arrays = {jacobian.name: jacobian.x, "the output": fd.y}
    arrays |= dict(zip(fd.function.names, fd.values, strict=True))
    counts: dict[int, str] = {}
    for name, x in arrays.items():
        for axis in reversed(range(x.ndim)):
            which = "the last axis" if axis == x.ndim - 1 else f"axis {axis}"
            counts.setdefault(x.shape[axis], f"the length of {which} of {name}")
        counts.setdefault(math.prod(x.shape[:-1]), f"the number of rows of {name}")
        counts.setdefault(x.size, f"the number of entries of {name}")
    options = fd.function.options if isinstance(fd.function, Call) else {}
    if "targets" in options:
        counted = int(np.sum(np.asarray(options["targets"]) != options.get("ignore_index")))
        counts.setdefault(counted, "the number of targets that count")
    return {n: meaning for n, meaning in counts.items() if n > 1}


def _settings(jacobian: Jacobian) -> dict[str, float]:
    function, settings = jacobian.fd.function, {}
    for name, value in function.options.items() if isinstance(function, Call) else ():
        if isinstance(value, int | float) and value > 0:
            settings[f"the value of {name}"] = float(value)
            if value < 1:
                settings[f"(1 - {name})"] = 1 - value
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size:
            settings[f"the largest entry of {name}"] = float(value.max())
    return settings
