"""Inferring the mistake from the numbers.

Each rule works out what a backward pass with one kind of mistake would have returned. The cause
fits if that is what was returned, perhaps times a constant, which is then a cause as well.
"""

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np

from minitransformer.checking.diagnosing.factors import sign_and_factor
from minitransformer.checking.diagnosing.findings import Causes
from minitransformer.checking.diagnosing.wrong_terms import causes_in_terms
from minitransformer.checking.measuring.differentiable import Call
from minitransformer.checking.measuring.finite_differences import FiniteDifferences
from minitransformer.checking.measuring.jacobians import Jacobian

Pairs = Iterator[tuple[np.ndarray, np.ndarray, str]]  # equal if the explanation is right
MOST_AXES = 5  # beyond this, there are too many ways to rearrange them


def causes_of_values(j: Jacobian) -> Causes:
    """For a gradient that has the right shape and the wrong numbers."""
    analytic, numeric = j.analytic, j.numeric
    if not np.isfinite(analytic).all():
        return {
            "nan": "The gradient has NaN or infinite entries, though the output is finite. Look "
            "for a division by 0, 0 * inf, or the log or root of a number that is not positive."
        }
    if j.gradients is not None and np.abs(j.gradients).max() <= 1e-12 * np.abs(numeric).max():
        text = f"The gradient is all zeros, but the output does depend on {j.name}."
        return {"zero": text, **_swapped(j)}
    if (c := j.ratio(analytic, numeric)) is not None:
        return sign_and_factor(c, j) | _swapped(j)

    causes = _swapped(j) | _first_fit("transpose", _transposed(j), j)
    rearranged = bool(causes)
    causes |= _first_fit("missing-sum", _partly_summed(j), j)
    causes |= _off_diagonal(j) | _upstream(j)
    if _has_indices(j) or not causes:  # without ids, those others say the same thing better
        causes |= _first_fit("assignment", _assigned(j), j)
    if not rearranged and "ignores-dy" not in causes:
        causes |= _masked(j)
    if np.asarray(j.returned[0][j.variable]).dtype.kind in "biu":
        causes["integers"] = "The gradient is an array of integers, so its fractions were cut off."
    return causes or causes_in_terms(j) or _by_row(j)


def causes_of_shape(j: Jacobian) -> Causes:
    """Why a gradient might have the wrong shape, or be None."""
    causes = _swapped(j)
    if j.gradients is not None and not causes:
        causes |= _first_fit("transpose", _rearranged(j), j)
        causes |= _first_fit("missing-sum", _summed(j), j)
    return causes


def _first_fit(name: str, pairs: Pairs, j: Jacobian) -> Causes:
    fits = [(c, text) for a, b, text in pairs if (c := j.ratio(a, b)) is not None]
    if not fits:
        return {}
    c, text = min(fits, key=lambda fit: abs(fit[0] - 1))
    return {name: text, **sign_and_factor(c, j, "Apart from that, it")}


def _swapped(j: Jacobian) -> Causes:
    """The right gradient stands in the place of another input, where it is wrong."""
    names = j.fd.function.names
    for other, name in enumerate(names):
        theirs = j.arrays(other)
        if other == j.variable or theirs is None or theirs.shape[1:] != j.x.shape:
            continue
        if not np.isclose(j.ratio(j.at_entries(theirs), j.numeric) or 0, 1):
            continue
        if j.fd.values[other].shape == j.x.shape:  # in a + b, dy is right in both places
            direction = j.fd.direction(other)
            slope = j.fd.slope(other, direction, j.step)
            if slope.distance(theirs.reshape(len(theirs), -1) @ direction) <= 1e-4 * slope.size:
                continue
        return {
            "order": f"The gradient of {j.name} was returned in the place of {name}. Return them "
            f"in the order of the inputs of forward: {', '.join(names)}."
        }
    return {}


def _rearranged(j: Jacobian) -> Pairs:
    """The right numbers, with their axes in the wrong order."""
    assert j.gradients is not None
    found, shape = j.gradients, j.x.shape
    if found[0].size != j.x.size or max(found.ndim - 1, len(shape)) > MOST_AXES:
        return
    text = "The numbers are right, but transposed: the axes are in the wrong order."
    for order in list(permutations(range(1, found.ndim)))[1:]:
        moved = found.transpose(0, *order)
        if moved.shape[1:] == shape or found.shape[1:] == shape:
            yield j.at_entries(moved), j.numeric, text
    text = "The numbers are right, but in the wrong places, as if a reshape stood for a transpose."
    for order in list(permutations(range(len(shape))))[1:] if found.shape[1:] == shape else ():
        moved = found.reshape(-1, *(shape[axis] for axis in order))
        yield j.at_entries(moved.transpose(0, *(np.argsort(order) + 1))), j.numeric, text


def _transposed(j: Jacobian) -> Pairs:
    yield from _rearranged(j)
    fd, y = j.fd, j.fd.y
    dys = fd.upstreams.reshape(-1, *y.shape)
    text = "The axes of dy are mixed up: a transpose is missing, or a sum is over the wrong axis."
    for order in list(permutations(range(1, dys.ndim)))[1:] if y.ndim <= MOST_AXES else ():
        moved = dys.transpose(0, *order)
        yield j.analytic, moved.reshape(len(dys), -1) @ j.matrix, text
        unmoved = dys.reshape(moved.shape).transpose(0, *(np.argsort(order) + 1))
        yield j.analytic, unmoved.reshape(len(dys), -1) @ j.matrix, text

    if y.size == j.x.size:  # J dy in place of Jᵀ dy, and J dy is the slope of y along dy
        text = (
            "This is the Jacobian times dy, where the chain rule needs its transpose. Either a .T "
            "is missing or too many, or the steps are in forward's order: the last step of "
            "forward, such as a gain, must be the first of backward."
        )
        slopes = fd.columns(j.variable, list(fd.upstreams), j.step).T
        yield j.analytic, j.at_entries(slopes), text
    text = "A matrix in a product is transposed when it should not be, or the other way round."
    if j.is_complete and j.x.ndim >= 2 and min(j.x.shape[-2:]) > 1:
        found, right = (g.reshape(-1, *j.x.shape) for g in (j.analytic, j.numeric))
        for other in fd.values:  # if M b stands for Mᵀ b, then bᵀ M b is the other's transpose
            if other is not j.x and other.shape == j.x.shape:
                yield other.mT @ found, (other.mT @ right).mT, text
                yield found @ other.mT, (right @ other.mT).mT, text


def _summed(j: Jacobian) -> Pairs:
    assert j.gradients is not None
    found = j.gradients
    text = (
        f"Each entry of {j.name} was used many times, by broadcasting, and must collect the "
        "gradient of every use: sum over axis {}."
    )
    for count in range(1, found.ndim):
        for axes in combinations(range(1, found.ndim), count):
            total = found.sum(axis=axes)
            if total[0].size == j.x.size < found[0].size:
                yield j.at_entries(total), j.numeric, text.format(_listed(a - 1 for a in axes))


def _partly_summed(j: Jacobian) -> Pairs:
    """Only the first or the last slice of the output along some axes has been counted."""
    y, upstreams = j.fd.y, j.fd.upstreams
    long_axes = [axis for axis in range(y.ndim) if y.shape[axis] > 1][:MOST_AXES]
    for count, end in product(range(1, len(long_axes) + 1), (0, -1)):
        for axes in combinations(long_axes, count):
            kept = np.zeros(y.shape)
            kept[tuple(end if axis in axes else slice(None) for axis in range(y.ndim))] = 1
            counted = j.matrix * kept.reshape(-1, 1)
            if (counted.any(axis=0) & (counted != j.matrix).any(axis=0)).any():
                text = (
                    f"{j.name} is used all along axis {_listed(axes)} of the output, but only the "
                    f"{'last' if end else 'first'} use is counted. Sum over that axis."
                )
                yield j.analytic, upstreams @ counted, text


def _assigned(j: Jacobian) -> Pairs:
    used, columns = j.matrix != 0, np.arange(len(j.entries))
    text = (
        f"An entry of {j.name} that is used more than once gets the gradient of one use only. "
        "With repeated ids, dx[ids] = dy and dx[ids] += dy both overwrite. np.add.at(dx, ids, dy) "
        "adds."
    )
    for rows in (len(used) - 1 - used[::-1].argmax(axis=0), used.argmax(axis=0)):
        yield j.analytic, j.fd.upstreams[:, rows] * j.matrix[rows, columns], text


def _upstream(j: Jacobian) -> Causes:
    if np.array_equal(j.analytic[0], j.analytic[1]):
        return {
            "ignores-dy": "The gradient is the same whatever dy is. By the chain rule, the op's "
            "own derivative must be multiplied by dy."
        }
    if j.fd.y.shape == j.x.shape and np.array_equal(j.analytic, j.at_entries(j.fd.upstreams)):
        return {"returns-dy": "This is dy itself. It must be multiplied by the op's derivative."}
    return {}


def _off_diagonal(j: Jacobian) -> Causes:
    """Set aside each output's effect on its own input, and look at what is left."""
    if j.fd.y.shape != j.x.shape:
        return {}
    dy = j.at_entries(j.fd.upstreams)
    found, right = (g - dy * (g * dy).sum(0) / (dy * dy).sum(0) for g in (j.analytic, j.numeric))
    if np.abs(right).max() <= 1e-4 * np.abs(j.numeric).max():
        return {}  # the true Jacobian is diagonal
    if np.abs(found).max() <= 1e-6 * np.abs(j.analytic).max():
        return {
            "diagonal": "Only the diagonal of the Jacobian is there: each entry gets a gradient "
            "from its own output alone. But it moves other outputs too, through a sum or a mean, "
            "and those terms are missing."
        }
    c = j.ratio(found, right)
    return sign_and_factor(c, j, "The term that links different entries") if c else {}


def _masked(j: Jacobian) -> Causes:
    function = j.fd.function
    options = function.options if isinstance(function, Call) else {}
    masks = [k for k, v in options.items() if isinstance(v, np.ndarray) and v.dtype == bool]
    text = (
        f"A gradient reaches entries of {j.name} through positions that forward masks out or "
        "ignores. Backward must apply the same mask."
    )
    dead = ~j.matrix.any(axis=0)
    if np.abs(j.analytic[:, dead]).max(initial=0) > 1e-6 * np.abs(j.analytic).max():
        rest_is_right = j.ratio(j.analytic[:, ~dead], j.numeric[:, ~dead]) is not None
        is_inverted = j.fd.y.shape == j.x.shape and not j.analytic[:, ~dead].any()
        if rest_is_right or is_inverted or masks or options.get("ignore_index") is not None:
            return {"masked": text}
    for name, fill in product(masks, (True, False)):  # is it right for a forward with no mask?
        assert isinstance(function, Call)
        unmasked = FiniteDifferences(
            function.with_option(name, np.full_like(options[name], fill)), 0
        )
        jacobian = unmasked.columns(j.variable, j.entries.tolist(), j.step)
        if j.ratio(j.analytic, j.fd.upstreams @ jacobian) is not None:
            return {"masked": text}
    return {}


def _by_row(j: Jacobian) -> Causes:
    """Mistakes in the terms that a whole row shares, as in softmax and the norms."""
    if not j.is_complete or j.x.ndim == 0 or j.x.shape[-1] < 3:
        return {}
    found, right = (g.reshape(-1, *j.x.shape) for g in (j.analytic, j.numeric))
    factors = (found * right).sum((0, -1), keepdims=True) / (right**2).sum((0, -1), keepdims=True)
    if j.ratio(found, np.nan_to_num(factors) * right) is not None:
        return {
            "row-factor": "Each row is right but for a factor of its own. A number that a whole "
            "row shares, such as its standard deviation, is missing or has the wrong power."
        }
    error, y = found - right, j.fd.y
    patterns = {"is the same all along each row": np.ones_like(j.x)}
    patterns[f"follows {j.name} along each row"] = j.x
    patterns[f"follows {j.name} minus its mean along each row"] = j.x - j.x.mean(-1, keepdims=True)
    if y.shape == j.x.shape:
        patterns |= {"follows the output along each row": y, "follows exp(output)": np.exp(y)}
    for text, pattern in patterns.items():
        amounts = (error * pattern).sum(-1, keepdims=True) / (pattern**2).sum(-1, keepdims=True)
        if j.ratio(error, amounts * pattern) is not None:
            return {
                "row-term": f"The error {text}. So a term with a sum over the row is missing or "
                "wrong: the path through the row's mean, variance or total."
            }
    return {}


def _has_indices(j: Jacobian) -> bool:
    function = j.fd.function
    given = [*function.inputs, *function.options.values()] if isinstance(function, Call) else []
    given += [part for x in given if isinstance(x, tuple) for part in x]
    return any(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in given)


def _listed(axes: Iterator[int] | tuple[int, ...]) -> str:
    return " and ".join(map(str, axes))
