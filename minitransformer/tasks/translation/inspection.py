"""What each attention head looked at in one sentence pair, and how the loss depends on that."""

import numpy as np

from minitransformer.autograd import grad
from minitransformer.autograd.modes import grad_enabled, setting
from minitransformer.backend import Array, to_host
from minitransformer.data import Vocabulary
from minitransformer.errors import InputError
from minitransformer.models import Model
from minitransformer.nn import functional as F
from minitransformer.plots import AttentionMaps
from minitransformer.symbols import END, START


class NoAttentionError(InputError):
    """The model's attention does not go through `F.attention`, so it cannot be recorded."""


def attention_maps(
    model: Model, vocabulary: Vocabulary, source: list[int], target: list[int]
) -> AttentionMaps:
    source, target = [*source, END], [START, *target, END]
    with setting(grad_enabled, True), F.record_attention() as weights:
        loss = model.loss(np.array([source]), np.array([target]))
    config = model.config
    if len(weights) != config.attention_blocks:
        raise NoAttentionError(
            f"The model called F.attention {len(weights)} times, not once for each of its "
            f"{config.attention_blocks} attention blocks, so its maps cannot be told apart."
        )

    def by_kind(arrays: list[Array]) -> dict[str, list[np.ndarray]]:
        maps = [to_host(array).reshape(-1, *array.shape[-2:]) for array in arrays]  # (H, T, S)
        if config.architecture != "transformer":  # the rivals have no self-attention
            return {"cross": maps}
        encoder, decoder = maps[: config.encoder_layers], maps[config.encoder_layers :]
        return {"encoder": encoder, "decoder": decoder[0::2], "cross": decoder[1::2]}

    gradients = grad(loss, weights)  # None where a user's own op keeps its weights to itself
    return AttentionMaps(
        source=vocabulary.pieces(source),
        target=vocabulary.pieces(target[1:]),
        decoder_input=vocabulary.pieces(target[:-1]),
        weights=by_kind([tensor.data for tensor in weights]),
        gradients=None if any(g is None for g in gradients) else by_kind(gradients),
    )
