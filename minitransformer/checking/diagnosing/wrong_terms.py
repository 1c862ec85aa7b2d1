"""Mistakes in one term of a gradient that is a sum of several.

An op is recognised by its numbers, not its name: the terms of attention, a norm or the loss must
add up to its numeric gradient. Least squares then says how much of each term backward has in it.
"""

import math
from collections.abc import Iterator

import numpy as np

from minitransformer.checking.diagnosing.factors import sign_and_factor
from minitransformer.checking.diagnosing.findings import Causes
from minitransformer.checking.measuring.differentiable import Call
from minitransformer.checking.measuring.jacobians import Jacobian
from minitransformer.ops.attention import masked_softmax

Terms = dict[str, np.ndarray]  # each is (U, ...), one for each upstream gradient


def causes_in_terms(j: Jacobian) -> Causes:
    call = j.fd.function
    if not isinstance(call, Call):
        return {}
    dy = j.fd.upstreams.reshape(-1, *j.fd.y.shape)
    for family in (_attention, _norms, _loss):
        try:
            readings = list(family(call, j, dy))
        except (ValueError, IndexError, KeyError, TypeError, AttributeError):
            continue  # its inputs are not of this family
        for terms, others in readings:
            if _is(sum(terms.values()), j.numeric, j):
                for causes, gradient in others:
                    if (c := j.ratio(j.analytic, j.at_entries(gradient))) is not None:
                        return causes | sign_and_factor(c, j, "Apart from that, it")
                return _weigh(terms, j)
    return {}


def _is(gradient: np.ndarray | int, expected: np.ndarray, j: Jacobian) -> bool:
    if np.shape(gradient)[1:] != j.x.shape:
        return False
    return math.isclose(j.ratio(j.at_entries(np.asarray(gradient)), expected) or 0, 1, rel_tol=1e-4)


def _weigh(terms: Terms, j: Jacobian) -> Causes:
    terms = {name: term for name, term in terms.items() if term.any()}
    basis = np.stack([j.at_entries(term).reshape(-1) for term in terms.values()], axis=1)
    amounts, _, rank, _ = np.linalg.lstsq(basis, j.analytic.reshape(-1))
    if rank < len(terms) or j.ratio(basis @ amounts, j.analytic.reshape(-1)) is None:
        return {}
    causes: Causes = {}
    for name, amount in zip(terms, amounts, strict=True):
        if abs(amount) < 1e-4:
            found = {"missing-term": f"The term for {name} is missing."}
        elif abs(amount - 1) > 1e-4:
            found = sign_and_factor(float(f"{amount:.6g}"), j, f"The term for {name}")
        else:
            continue
        causes |= {
            cause: f"{causes.get(cause, '')} {text}".strip() for cause, text in found.items()
        }
    return causes


# The terms, and whole wrong gradients that are no mixture of them, each with its causes.
Readings = Iterator[tuple[Terms, list[tuple[Causes, np.ndarray]]]]


def _attention(call: Call, j: Jacobian, dy: np.ndarray) -> Readings:
    q, k, v = call.inputs[:3]
    position, scale = call.positions[j.variable], 1 / math.sqrt(q.shape[-1])
    weights = masked_softmax(scale * q @ k.mT, call.options.get("mask"))
    dweights = dy @ v.mT

    def onward(dscores: np.ndarray) -> np.ndarray:
        return scale * (dscores @ k if position == 0 else dscores.mT @ q)

    def total(axis: int) -> np.ndarray:
        return (dweights * weights).sum(axis, keepdims=True)

    terms = {
        "each weight's own score": onward(weights * dweights),
        "the row's total in the softmax": onward(-weights * total(-1)),
    }
    diagonal = (
        "The softmax inside has only the diagonal of its Jacobian, w (1 - w). But a score moves "
        "every weight of its row."
    )
    skipped = "The softmax is skipped: the gradient of the weights is used as that of the scores."
    axis = "The softmax's sum runs over the queries. It must run over the keys, the last axis."
    others = [
        ({"diagonal": diagonal}, onward(weights * (1 - weights) * dweights)),
        ({"missing-term": skipped}, onward(dweights)),
        ({"transpose": axis}, onward(weights * (dweights - total(-2)))),
    ]
    yield terms, others


def _norms(call: Call, j: Jacobian, dy: np.ndarray) -> Readings:
    """Layer norm, and RMSNorm, which subtracts no mean."""
    x = j.x
    gain = call.inputs[1] if len(call.inputs) > 1 else 1.0
    for centres in (True, False):
        centred = x - centres * x.mean(-1, keepdims=True)
        std = np.sqrt((centred**2).mean(-1, keepdims=True) + call.options.get("eps", 1e-5))
        x_hat, dx_hat = centred / std, dy * gain

        def paths(d: np.ndarray, x_hat: np.ndarray = x_hat, centres: bool = centres) -> Terms:
            spread = "variance" if centres else "mean square"
            return {
                "the direct path": d,
                "the path through the mean": -d.mean(-1, keepdims=True) * np.full_like(d, centres),
                f"the path through the {spread}": -x_hat * (d * x_hat).mean(-1, keepdims=True),
            }

        no_gain = {"missing-term": "The gain is left out: dy must first be multiplied by it."}
        terms = {name: term / std for name, term in paths(dx_hat).items()}
        yield terms, [(no_gain, sum(paths(dy).values()) / std)]


def _loss(call: Call, j: Jacobian, dy: np.ndarray) -> Readings:
    targets, smoothing = np.asarray(call.options["targets"]), call.options.get("label_smoothing", 0)
    counted = (targets != call.options.get("ignore_index"))[:, None]
    p = masked_softmax(j.x.copy(), None)
    one_hot = targets[:, None] == np.arange(p.shape[1])
    for rows in (1, counted.sum()):  # a sum, or a mean
        scale = dy.reshape(-1, 1, 1) * counted / rows
        terms = {
            "the probabilities": scale * p,
            "the target": -scale * (1 - smoothing) * one_hot,
            "label smoothing": -scale * np.full_like(p, smoothing / p.shape[1]),
        }
        unsmoothed = {"missing-term": "Label smoothing is left out, though forward applies it."}
        yield terms, [(unsmoothed, scale * (p - one_hot))] if smoothing else []
