"""What each attention head looked at in one sentence pair, and how the loss depends on that."""

import numpy as np

from minitransformer.autograd import grad
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import Array, to_host
from minitransformer.data import Vocabulary
from minitransformer.data.tokenizer import start_and_end
from minitransformer.errors import InputError
from minitransformer.models import EncoderDecoder
from minitransformer.models.size import attention_blocks
from minitransformer.nn import functional as F
from minitransformer.plots import AttentionMaps


class NoAttentionError(InputError):
    """The model's attention does not go through `F.attention`, so it cannot be recorded."""


def attention_maps(
    model: EncoderDecoder, vocabulary: Vocabulary, source: list[int], target: list[int]
) -> AttentionMaps:
    start, end = start_and_end(vocabulary)
    source, target = [*source, end], [start, *target, end]
    with forward_only(record=True), F.record_attention() as weights:
        loss = model.loss(np.array([source]), np.array([target]))
    names = list(attention_blocks(model.config))
    kinds = ["cross" if "cross" in name else name.partition(".")[0] for name in names]
    if len(weights) != len(names):
        raise NoAttentionError(
            f"The model called F.attention {len(weights)} times, not once for each of its "
            f"{len(names)} attention blocks, so its maps cannot be told apart."
        )

    def by_kind(arrays: list[Array]) -> dict[str, list[np.ndarray]]:
        maps: dict[str, list[np.ndarray]] = {kind: [] for kind in kinds}
        for kind, array in zip(kinds, arrays, strict=True):
            maps[kind].append(to_host(array).reshape(-1, *array.shape[-2:]))  # (H, T, S)
        return maps

    gradients = grad(loss, weights)  # None where a user's own op keeps its weights to itself
    return AttentionMaps(
        source=vocabulary.pieces(source),
        target=vocabulary.pieces(target[1:]),
        decoder_input=vocabulary.pieces(target[:-1]),
        weights=by_kind([tensor.data for tensor in weights]),
        gradients=None if any(g is None for g in gradients) else by_kind(gradients),
    )
