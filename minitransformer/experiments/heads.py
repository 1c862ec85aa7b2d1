"""Which heads matter? After Michel, Levy and Neubig (2019), "Are Sixteen Heads Really Better
than One?": multiply each head's output by a gate of 1, and ask how much the loss cares about it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import Tensor, grad
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import on_device_of, to_host
from minitransformer.config_rules import ARCHITECTURES, COUNT, WHOLE, checked
from minitransformer.data.batches import Batches, encode_pairs
from minitransformer.errors import InputError, unknown
from minitransformer.experiments.measuring import Pairs, Translators, chosen_pairs, each_of, quality
from minitransformer.experiments.pruned import Pruned, model_of, rebuilt
from minitransformer.experiments.tables import Curve
from minitransformer.models import EncoderDecoder, size
from minitransformer.nn.state import size_of
from minitransformer.parallel import Threads
from minitransformer.tasks.translation import Translator

BATCH_TOKENS = 1024

ByBlock = dict[str, np.ndarray]  # for a block's name, a number for each of its heads


class Gated(nn.Module):
    """A block's output projection, with a gate for each sentence and head in front of it."""

    gates: Tensor  # (B, H)

    def __init__(self, output: nn.Module) -> None:
        self.output = output

    def forward(self, x: Tensor) -> Tensor:
        sentences, heads = self.gates.shape
        by_head = x.reshape(sentences, x.shape[1], heads, -1)  # (B, T, H K) -> (B, T, H, K)
        return self.output((by_head * self.gates[:, None, :, None]).reshape(*x.shape))


def head_scores(translator: Translator, pairs: Pairs = None) -> ByBlock:
    """For each head, the mean over sentences of `|dL/dgate|`, where L is one sentence's loss."""
    model = model_of(translator)
    model = rebuilt(translator, model.config, model.state_dict())
    blocks, like = attention_blocks(model), model.parameters()[0].data
    pairs = chosen_pairs(translator, pairs)
    examples = encode_pairs(pairs, translator.vocabulary, translator.max_length)
    if not examples:
        raise InputError(f"Every pair is longer than {translator.max_length} tokens. Give others.")
    for block in blocks.values():
        block.output = Gated(block.output)
    totals = {name: np.zeros(block.heads) for name, block in blocks.items()}
    with translator.own_parts(), forward_only(record=True), Threads(1):
        for source, target in Batches(examples, BATCH_TOKENS).epoch():
            # Each sentence has gates of its own, so one backward pass keeps their gradients apart.
            for block in blocks.values():
                ones = on_device_of(like, np.ones((len(source), block.heads)), like.dtype)
                block.output.gates = nn.Parameter(ones)
            gates = [block.output.gates for block in blocks.values()]
            for name, dgates in zip(blocks, grad(model.loss(source, target), gates), strict=True):
                totals[name] += np.abs(to_host(dgates)).sum(axis=0)
    return {name: total / len(examples) for name, total in totals.items()}


def remove_heads(translator: Translator, heads: Mapping[str, Sequence[int]]) -> Pruned:
    """A smaller copy without some heads, as in {"encoder.0.self_attention": [0, 3]}."""
    model = model_of(translator)
    blocks, weights = attention_blocks(model), model.state_dict()
    counts = {name: block.heads for name, block in blocks.items()}
    if not isinstance(heads, Mapping):
        raise InputError(f"Name the heads by their block, as in {{{next(iter(blocks))!r}: [0]}}.")
    for name, gone in heads.items():
        if name not in blocks:
            raise unknown("attention block", name, blocks)
        kept = _heads_left(name, counts[name], gone)
        for part, _ in blocks[name].named_parameters():
            key = f"{name}.{part}"
            if part == "output.weight":  # (D, H K): here a head is K columns
                weights[key] = _rows_of(weights[key].T, counts[name], kept).T
            elif part != "output.bias":  # (H K, ...) or (H, ...)
                weights[key] = _rows_of(weights[key], counts[name], kept)
        counts[name] = len(kept)
    head_width = model.config.attention_shape(0)[2]
    config = replace(model.config, head_width=head_width, block_heads=tuple(counts.values()))
    return Pruned(
        translator, rebuilt(translator, config, weights), f"{sum(counts.values())} heads left"
    )


def prune_heads(translator: Translator, keep: int, pairs: Pairs = None) -> Pruned:
    """A copy with `keep` heads. The lowest scores go first, and the rest are scored again."""
    blocks = attention_blocks(model_of(translator))
    if not len(blocks) <= checked("keep", keep, COUNT) <= _count(translator):
        raise InputError(
            f"keep must be from {len(blocks)}, one head for each attention block, to the "
            f"{_count(translator)} heads that there are, not {keep}."
        )
    *_, last = _fewer_and_fewer(translator, partial(head_scores, pairs=pairs), keep)
    return Pruned(translator, last.model, f"{keep} of {_count(translator)} heads")


def head_curve(
    translators: Translators,
    pairs: Pairs = None,
    beam: int = 5,
    score_on: Pairs = None,
    random_orders: int = 3,
) -> Curve:
    """Quality against the heads left, in the order of their scores and in random orders.

    Without `score_on`, every other pair scores the heads, and the rest measure the quality.
    """
    rows, at_random = [], partial(_random_ranks, np.random.default_rng(0))
    orders = ["scored"] + ["random"] * checked("random_orders", random_orders, WHOLE)
    for translator in each_of(translators):
        fewest = len(attention_blocks(translator.model))
        measured, scored = chosen_pairs(translator, pairs), score_on
        if scored is None:
            if len(measured) < 2:
                raise InputError("One pair cannot both score heads and measure. Give more pairs.")
            measured, scored = measured[::2], measured[1::2]
        whole = quality(translator, measured, beam)
        for order in orders:
            rank = partial(head_scores, pairs=scored) if order == "scored" else at_random
            for number, smaller in enumerate(_fewer_and_fewer(translator, rank, fewest)):
                row = {
                    "order": order,
                    "heads": _count(smaller),
                    "parameters": size_of(smaller.model),
                }
                rows.append(row | (quality(smaller, measured, beam) if number else whole))
    return Curve(rows, ("order", "heads"), {"sentences": len(measured), "beam": beam})


def attention_blocks(model: EncoderDecoder) -> dict[str, Any]:
    """The multi-head attentions by name, in the order of `Config.block_heads`."""
    config, modules = model.config, dict(model.named_modules())
    if "heads" in ARCHITECTURES[config.architecture].unused:
        raise InputError(
            f"A model with architecture={config.architecture} has no heads to score or remove. "
            "Use architecture=transformer, or prune its weights by magnitude."
        )
    names = size.attention_blocks(config)
    for name in names:
        if not all(hasattr(modules.get(name), part) for part in ("heads", "output")):
            raise InputError(
                f"Cannot find the heads of {name}. Like nn.MultiHeadAttention, a part of your own "
                "needs that name, a count `heads` and a projection `output`."
            )
    return {name: modules[name] for name in names}


def _fewer_and_fewer(
    translator: Translator, rank: Callable[[Translator], ByBlock], fewest: int
) -> Iterator[Translator]:
    """The translator, and then copies that each lack a tenth more of its heads."""
    step = max(1, _count(translator) // 10)
    yield translator
    while (spare := _count(translator) - fewest) > 0:
        candidates = [
            (ranks[head], name, head)
            for name, ranks in rank(translator).items()
            for head in np.argsort(ranks)[:-1].tolist()  # the best of each block stays
        ]
        gone: dict[str, list[int]] = {}
        for _, name, head in sorted(candidates)[: min(step, spare)]:
            gone.setdefault(name, []).append(head)
        translator = remove_heads(translator, gone)
        yield translator


def _random_ranks(random: np.random.Generator, translator: Translator) -> ByBlock:
    return {name: random.random(x.heads) for name, x in attention_blocks(translator.model).items()}


def _count(translator: Translator) -> int:
    return sum(block.heads for block in attention_blocks(translator.model).values())


def _heads_left(name: str, heads: int, gone: Sequence[int]) -> list[int]:
    if not np.iterable(gone) or any(head not in range(heads) for head in gone):
        raise InputError(f"{name} has heads 0 to {heads - 1}. Give a list of those, not {gone!r}.")
    if not (kept := [head for head in range(heads) if head not in gone]):
        raise InputError(f"That would remove every head of {name}. Leave at least one.")
    return kept


def _rows_of(array: np.ndarray, heads: int, kept: list[int]) -> np.ndarray:
    """The first axis is shared equally among the heads. Keep the shares of some."""
    return array.reshape(heads, -1, *array.shape[1:])[kept].reshape(-1, *array.shape[1:])
