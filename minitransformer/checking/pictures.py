"""The two figures of a report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer import plots
from minitransformer.checking.measuring.differentiable import Graph
from minitransformer.checking.measuring.finite_differences import EPSILON, STEPS, FiniteDifferences
from minitransformer.checking.measuring.jacobians import stacked
from minitransformer.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CELLS = 32  # along each side of a Jacobian


def jacobians(fd: FiniteDifferences, variable: int) -> Figure:
    """Row i is backward's answer to a dy with a 1 at output i. Column j comes from nudging x[j]."""
    name, x, y = fd.function.names[variable], fd.values[variable], fd.y
    with np.errstate(all="ignore"):
        rows, columns = _corner(fd, variable)
        analytic = np.array(
            [_gradient(fd, variable, np.arange(y.size) == row)[columns] for row in rows]
        )
        numeric = fd.columns(variable, columns.tolist(), STEPS[0])[rows]
        difference = analytic - numeric
    # Rounding noise is drawn as the 0 that it stands for.
    reach = np.abs(numeric[np.isfinite(numeric)]).max(initial=0)
    for matrix in (analytic, numeric, difference):
        matrix[np.abs(matrix) < 1e-7 * reach] = 0
    part = "" if analytic.shape == (y.size, x.size) else " (a part)"
    return plots.heatmaps(
        {
            "Analytic: from backward": analytic,
            "Numeric: from nudging": numeric,
            "Difference": difference,
        },
        rows=_labels(rows, y.shape),
        columns=_labels(columns, x.shape),
        title=f"Jacobian of {fd.function.name}{part}: a row for each output, "
        f"a column for each entry of {name}",
        shared_scale=True,
    )


def step_sizes(fd: FiniteDifferences, variable: int) -> Figure:
    name, steps = fd.function.names[variable], np.logspace(-13, -1, 25)
    with np.errstate(all="ignore"):
        direction = np.random.default_rng(0).standard_normal(fd.sizes[variable].size)
        direction *= fd.sizes[variable]
        claim = np.array([_gradient(fd, variable, dy) @ direction for dy in fd.upstreams])
        slopes = [fd.slope(variable, direction, float(step)) for step in steps]
        size = max(np.abs(claim).max(), slopes[len(slopes) // 2].size) or 1.0
        errors = np.array([max(slope.distance(claim) / size, EPSILON) for slope in slopes])
    if not np.isfinite(errors).any():
        raise InputError(f"There is nothing to draw: the gradient of {name} is not finite.")
    figure = plots.lines(
        {"measured": (steps, np.where(np.isfinite(errors), errors, np.nan))},
        xlabel="step h, as a share of each entry",
        ylabel="relative error",
        title=f"{fd.function.name}, {name}: small steps drown in rounding, large ones feel "
        "the curve. A wrong gradient levels off high.",
        log_x=True,
        log_y=True,
    )
    axes = figure.axes[0]
    guide: dict[str, Any] = {"color": "grey", "linewidth": 1.0, "zorder": 1}
    axes.plot(steps, EPSILON / steps, linestyle="--", label="rounding: 2e−16 / h", **guide)
    axes.plot(steps, steps**2, linestyle=":", label="curvature: h²", **guide)
    axes.axvline(STEPS[0], label="the first step tried", **guide)
    axes.set_yticks(np.logspace(-16, 0, 5))
    axes.set_ylim(EPSILON / 10, max(10.0, 10 * errors[np.isfinite(errors)].max()))
    axes.lines[0].set_label("measured")
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9)
    figure.set_figwidth(8.4)
    return figure


def _corner(fd: FiniteDifferences, variable: int) -> tuple[np.ndarray, np.ndarray]:
    """The outputs and entries to draw: all of them, or the first that affect each other."""
    outputs, entries = fd.y.size, fd.values[variable].size
    if not outputs:
        raise InputError("There is nothing to draw: the output is empty.")
    rows, start = np.arange(min(outputs, MOST_CELLS)), 0
    if entries > MOST_CELLS:  # in an embedding table, most entries touch nothing
        touched = _gradient(fd, variable, fd.upstreams[0] * (np.arange(outputs) < len(rows)))
        start = min(int((touched != 0).argmax()), entries - MOST_CELLS)
    return rows, np.arange(start, start + min(entries, MOST_CELLS))


def _gradient(fd: FiniteDifferences, variable: int, dy: np.ndarray) -> np.ndarray:
    """The flat gradient for a flat dy."""
    function, x = fd.function, fd.values[variable]
    nothing = f"There is nothing to draw until backward gives a gradient shaped {x.shape}."
    try:
        gradient = function.backward(dy.astype(float).reshape(fd.y.shape))[variable]
    except Exception as error:
        raise InputError(nothing) from error
    is_cut_off = gradient is None and isinstance(function, Graph)
    found = stacked([np.zeros_like(x) if is_cut_off else gradient])
    if found is None or found.shape[1:] != x.shape:
        raise InputError(nothing)
    return found.reshape(-1)


def _labels(flat: np.ndarray, shape: tuple[int, ...]) -> list[str]:
    return [",".join(str(i) for i in np.unravel_index(index, shape)) for index in flat]
