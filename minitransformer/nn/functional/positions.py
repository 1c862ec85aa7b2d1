"""Positions that training changes, in place of the paper's sinusoids."""

from minitransformer import ops
from minitransformer.autograd import Tensor, apply, as_tensors
from minitransformer.nn.functional.arguments import first_position, require_shapes


def learned_positions(x: Tensor, table: Tensor, start: int = 0) -> Tensor:
    """√D x + table[start : start + T], for x (..., T, D) and a table with a row a position."""
    x, table = as_tensors(x, table)
    fits = x.ndim >= 2 and table.shape[1:] == x.shape[-1:]
    rule = "x (..., T, D) and a table (positions, D)"
    require_shapes(fits, "learned_positions", rule, x=x, table=table)
    return apply(ops.LearnedPositions, x, table, start=first_position(start))


def learned_frequencies(x: Tensor, frequencies: Tensor, start: int = 0) -> Tensor:
    """√D x + sinusoids, for x (..., T, D), with a frequency to learn for each pair of columns."""
    x, frequencies = as_tensors(x, frequencies)
    fits = x.ndim >= 2 and frequencies.shape == ((x.shape[-1] + 1) // 2,)
    rule = "x (..., T, D) and frequencies (ceil(D / 2),)"
    require_shapes(fits, "learned_frequencies", rule, x=x, frequencies=frequencies)
    return apply(ops.LearnedFrequencies, x, frequencies, start=first_position(start))
