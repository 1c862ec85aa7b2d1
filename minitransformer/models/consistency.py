"""A loss that asks two passes of dropout to agree, as R-Drop does (Liang et al., 2021).

R-Drop penalises the KL divergence between the two predictions, p and q. We take the Bhattacharyya
distance, which is a quarter of that while they are close, and needs no new op. For logits u and v:

    -log Σ √(p q)  =  (logsumexp(u) + logsumexp(v)) / 2  -  logsumexp((u + v) / 2)

A cross-entropy is logsumexp, less a term that is linear in the logits and so cancels on the right.
"""

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.errors import InputError
from minitransformer.models.encoder_decoder import EncoderDecoder
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD


def consistency_loss(
    model: EncoderDecoder, source: np.ndarray, target: np.ndarray, smoothing: float, alpha: float
) -> Tensor:
    """The mean of two passes' losses, plus alpha times the Bhattacharyya distance between them."""
    if type(model).loss is not EncoderDecoder.loss:
        raise InputError(
            f"consistency={alpha:g} would leave out the loss method of {type(model).__name__}. "
            "Set consistency=0."
        )
    wanted = target[:, 1:].reshape(-1)
    (real,) = np.nonzero(wanted != PAD)

    def one_pass() -> Tensor:  # (N, D); each call draws its own dropout masks
        states = model.decode(target[:, :-1], *model.encode(source))
        return states.reshape(-1, model.config.width)[real]

    def cross_entropy(states: Tensor) -> Tensor:
        return F.linear_cross_entropy(states, model.embedding.weight, wanted[real], smoothing)

    a, b = one_pass(), one_pass()
    loss = (cross_entropy(a) + cross_entropy(b)) / 2
    distance = loss - cross_entropy((a + b) / 2)  # the mean state has the mean logits
    return loss + alpha * distance
