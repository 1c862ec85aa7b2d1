"""Checks and hints for lesson 16, When it does not learn."""

from typing import Any

import numpy as np
from numpy.random import Generator

from minitransformer import nn
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.authoring.expectations import (
    expect,
    expect_close,
    expect_equal,
    expect_values,
    sizes,
)
from minitransformer.symbols import PAD

guessing_losses = Exercise(
    name="guessing_losses",
    defines="guessing_losses",
    hints=[
        "The first loss needs only `V`. For the second, count how often each token is wanted.",
        "`wanted[wanted != PAD]` is a flat array of the real tokens. Divide each token's count by "
        "the number of those.",
        "`np.unique(ids, return_counts=True)` counts only the tokens that occur, so you never take "
        "the logarithm of 0.",
    ],
    explanation="A fraction $f_j$ of the tokens is token $j$, and each of those costs $-\\ln f_j$. "
    "The sum is called the entropy of the tokens. No guess that ignores its input can do better.",
)


def entropy(ids: np.ndarray) -> float:
    return float(-np.log(np.bincount(ids)[ids] / len(ids)).mean())


def _losses_from(work: Any, wanted: np.ndarray, V: int) -> tuple[Any, ...]:
    return expect_values(work(wanted.copy(), V), "even", "by_frequency")


@guessing_losses.stage("an even guess")
def _even(work: Any, rng: Generator) -> None:
    B, T, V = sizes(rng, 3, smallest=5)
    even, _ = _losses_from(work, rng.integers(1, V - 1, (B, T)), V)
    mistakes = {
        "The loss uses the natural logarithm, `np.log`.": np.log2(V),
        "An untrained model does not know that PAD is never wanted.": np.log(V - 1),
    }
    expect_close("even", even, np.log(V), mistakes)


@guessing_losses.stage("a guess by frequency", points=2)
def _by_frequency(work: Any, rng: Generator) -> None:
    B, T, V = sizes(rng, 3, smallest=5)
    wanted = rng.choice([1, *range(3, V)], (B, T))  # token 2 never occurs
    wanted[1:, -2:] = PAD
    _, got = _losses_from(work, wanted, V)
    is_nan = isinstance(got, float) and np.isnan(got)
    expect(not is_nan, "by_frequency is NaN. Does it take the logarithm of a fraction that is 0?")
    mistakes = {"Leave the padding out.": entropy(wanted.ravel())}
    expect_close("by_frequency", got, entropy(wanted[wanted != PAD]), mistakes)
    _, got = _losses_from(work, wanted[:1], V)
    expect_close("by_frequency, with no padding in the batch,", got, entropy(wanted[0]))


rerun_difference = Exercise(
    name="rerun_difference",
    defines="rerun_difference",
    hints=[
        "Keep the first result, call `run` again, and subtract.",
        "Take the absolute value before the maximum. And keep a `.copy()` of the first result.",
    ],
    explanation="The copy is made before the second call, so that call cannot change it. The "
    "maximum finds one changed entry among millions, where a mean would lose it.",
)


def _expect_difference(work: Any, rng: Generator, reused: bool) -> None:
    first = rng.normal(size=sizes(rng, 2))
    change = rng.uniform(0.1, 1, first.shape)
    for second in (first + change, first - change, first):
        results, shared = [second.copy(), first.copy()], np.empty_like(first)

        def run(results: list[np.ndarray] = results, shared: np.ndarray = shared) -> np.ndarray:
            expect(results, "It calls `run` more than twice.")
            shared[:] = results.pop()
            return shared if reused else shared.copy()

        got = work(run)
        expect(not results, "Call `run` twice.")
        mistakes = {"The second call wrote over the first result. Keep a copy.": 0.0}
        expect_close(
            "the difference", got, np.abs(second - first).max(), mistakes if reused else {}
        )


@rerun_difference.stage("two results")
def _two_results(work: Any, rng: Generator) -> None:
    _expect_difference(work, rng, reused=False)


@rerun_difference.stage("one array, written twice")
def _one_array(work: Any, rng: Generator) -> None:
    _expect_difference(work, rng, reused=True)


overfit = Exercise(
    name="overfit",
    defines="overfit",
    hints=[
        "Loop at most `limit` times. Each call of `step` trains the model, so call it once a turn.",
        "Append the loss first, and then decide whether to `break`.",
        "Every comparison with NaN is False, so `loss < goal` will not stop at one. Also ask "
        "`not np.isfinite(loss)`.",
    ],
    explanation="The last loss says which of the three endings it was, and the length of the list "
    "says how long it took.",
)


def _expect_stop(work: Any, losses: np.ndarray, goal: float, limit: int, count: int) -> None:
    """Of the `losses` that the steps would give, it takes and returns the first `count`."""
    left = losses.tolist()

    def step() -> float:
        expect(left, f"It goes on calling `step`, and should have stopped after {count} calls.")
        return left.pop(0)

    got = work(step, goal, limit)
    expect(isinstance(got, list | np.ndarray), "Return the list of the losses.")
    calls, last = len(losses) - len(left), losses[count - 1]
    expect(calls <= count or np.isfinite(last), f"It goes on after a loss of {last}.")
    expect_equal("The number of calls of `step`", calls, count, {})
    expect_equal("The number of losses", len(got), count, {"Keep the last loss too.": count - 1})
    same = np.allclose(got, losses[:count], equal_nan=True)
    expect(same, "Return the losses as `step` gave them, in their order.")


@overfit.stage("it reaches the goal")
def _goal(work: Any, rng: Generator) -> None:
    losses, count = np.sort(rng.uniform(0, 3, 20))[::-1], int(rng.integers(3, 9))
    _expect_stop(work, losses, losses[count - 2 : count].mean(), 12, count)


@overfit.stage("it never does")
def _limit(work: Any, rng: Generator) -> None:
    limit = int(rng.integers(5, 12))
    _expect_stop(work, rng.uniform(1, 3, 20), 0.5, limit, limit)


@overfit.stage("a loss that is not finite")
def _not_finite(work: Any, rng: Generator) -> None:
    for bad in (np.nan, np.inf):
        losses, count = rng.uniform(1, 3, 20), int(rng.integers(3, 9))
        losses[count - 1] = bad
        _expect_stop(work, losses, 0.5, 12, count)


influence = Exercise(
    name="influence",
    defines="influence",
    hints=[
        "Find the logits of `read` once. Then loop over the positions `j`.",
        "Start each turn from a new `read.copy()`, so that only one token differs.",
        "The absolute difference of the logits is (T, V). Its maximum along the last axis is (T,), "
        "and that is column `j`.",
    ],
    explanation="One run fills a whole column, since the model gives the logits of every position "
    "at once. So the table takes T + 1 forward passes, and no training.",
)


def _expect_influence(work: Any, rng: Generator, ahead: int) -> None:
    """On a model whose positions each add up the tokens that they see, `ahead` too many."""
    T, V = sizes(rng, 2, smallest=4)
    table, mixing = rng.normal(size=(V, V)), np.tril(rng.uniform(0.5, 2, (T, T)), ahead)
    read = rng.integers(V, size=T)
    read[rng.integers(T)] = V - 1

    def logits_of(ids: np.ndarray) -> np.ndarray:
        expect(np.shape(ids) == (T,), f"`logits_of` takes shape {(T,)}, not {np.shape(ids)}.")
        expect(max(ids) < V, "The id after V - 1 is 0. Use `% V`.")
        return mixing @ table[ids]

    given = read.copy()
    got = work(logits_of, given, V)
    expect(np.array_equal(given, read), "It changes `read`. Change a copy.")
    moves = mixing[:, :, None] * (table[(read + 1) % V] - table[read])  # (T, T, V)
    wanted = np.abs(moves).max(axis=-1)
    mistakes = {
        "A changed token has a column, and a position that notices has a row.": wanted.T,
        "The changes pile up. Change one token at a time.": np.abs(moves.cumsum(1)).max(axis=-1),
    }
    expect_close("changes", got, wanted, mistakes)


@influence.stage("a causal model", points=2)
def _causal(work: Any, rng: Generator) -> None:
    _expect_influence(work, rng, ahead=0)


@influence.stage("a model that leaks")
def _leaking(work: Any, rng: Generator) -> None:
    _expect_influence(work, rng, ahead=2)


stuck_parameters = Exercise(
    name="stuck_parameters",
    defines="stuck_parameters",
    hints=[
        "Loop over `model.named_parameters()`, and ask three questions of each `.grad`.",
        "Ask `is None` first, since the other two questions need an array.",
        "`grad.any()` is False only if every entry is 0. `np.isfinite(grad).all()` is False if "
        "even one entry is infinite or NaN.",
    ],
    explanation="The three have different causes. `None` means that the graph does not lead to the "
    "parameter. Zeros mean that it does, through a slope of 0. And one NaN spreads to every weight "
    "within a step or two.",
)


def _expect_stuck(work: Any, rng: Generator, *gradients: Any) -> None:
    """Parameters with these `gradients` are stuck, and stand among some that are not."""
    size = rng.uniform(1, 2)
    usual = [[size, -size], [0, -size], [1e-12 * size, 0]]
    model = nn.Sequential(*(nn.Linear(2, 1, bias=False) for _ in [*usual, *gradients]))
    wanted = []
    for (name, weight), index in zip(
        model.named_parameters(), rng.permutation(len(model.layers)), strict=True
    ):
        gradient = [*usual, *gradients][index]
        weight.grad = None if gradient is None else np.array([gradient], float)
        wanted += [name] if index >= len(usual) else []
    got = work(model)
    is_names = isinstance(got, list) and all(isinstance(name, str) for name in got)
    expect(is_names, "Return a list of the parameters' names.")
    for name, weight in model.named_parameters():
        verdict = "is stuck" if name in wanted else "can learn"
        shown = None if weight.grad is None else weight.grad.tolist()  # NumPy may print 1e-12 as 0
        message = f"{name} has the gradient {shown}, so it {verdict}."
        expect((name in got) == (name in wanted), message)
    expect_equal("The list", got, wanted, {})


@stuck_parameters.stage("all zeros")
def _zeros(work: Any, rng: Generator) -> None:
    _expect_stuck(work, rng, *[[0, 0]] * 12)  # so many that their order is not alphabetical


@stuck_parameters.stage("no gradient")
def _none(work: Any, rng: Generator) -> None:
    _expect_stuck(work, rng, None)


@stuck_parameters.stage("not finite")
def _nan(work: Any, rng: Generator) -> None:
    _expect_stuck(work, rng, [1, np.nan], [-np.inf, 1])


padding_difference = Exercise(
    name="padding_difference",
    defines="padding_difference",
    core=False,
    hints=[
        "The padded sources are (B, S + extra), and the padding comes last.",
        "`np.full((B, extra), PAD)` makes the padding, with whole numbers as ids must be. Join it "
        "on along axis 1, and compare the two results as in exercise 2.",
    ],
    explanation="The logits have a row for each target position, so their shape does not depend on "
    "S, and the two results can be subtracted.",
)


@padding_difference.stage("the largest change")
def _padding(work: Any, rng: Generator) -> None:
    B, S, T, V, extra = sizes(rng, 5)
    source, logits = rng.integers(1, 9, (B, S)), rng.normal(size=(B, T, V))
    leak = rng.uniform(0.1, 1, logits.shape)
    for sign in (1, -1, 0):

        def logits_of(ids: np.ndarray, sign: int = sign) -> np.ndarray:
            ids = np.asarray(ids)
            expect(ids.dtype.kind in "iu", f"Ids are whole numbers, but these are {ids.dtype}.")
            fits = ids.ndim == 2 and np.array_equal(ids[:, :S], source)
            expect(fits and (ids[:, S:] == PAD).all(), "Put PAD after the end of each source.")
            return logits + sign * leak * (ids.shape[1] - S)

        got = work(logits_of, source.copy(), extra)
        expect_close("the difference", got, abs(sign) * extra * leak.max())
