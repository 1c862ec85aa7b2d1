"""How the model does on sentences that it is not trained on."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from minitransformer.backend import to_host
from minitransformer.data import Pair
from minitransformer.data.batches import Batch, Batches, encode_pairs
from minitransformer.errors import warn
from minitransformer.models import EncoderDecoder
from minitransformer.nn import functional as F
from minitransformer.parallel import Threads
from minitransformer.symbols import PAD
from minitransformer.tasks.translation.prefixes import with_prefix
from minitransformer.tasks.translation.translator import Translator

SAMPLES = 3
BATCH_TOKENS = 512  # all the logits of a batch are held at once


def validate(translator: Translator, pairs: Sequence[Pair]) -> dict[str, Any]:
    """The loss without smoothing, the share of next tokens that are right, and samples."""
    model, vocabulary, limit = translator.model, translator.vocabulary, translator.max_length
    if not (examples := encode_pairs(with_prefix(translator.prefix, pairs), vocabulary, limit)):
        return {}
    batches = list(Batches(examples, BATCH_TOKENS).epoch())
    with translator._running(), Threads(translator.threads) as threads:
        losses, hits = zip(
            *threads.map(model, partial(_loss_and_hits, model), batches), strict=True
        )
    spread = pairs[:: max(1, len(pairs) // SAMPLES)][:SAMPLES]
    samples = [
        pair
        for pair in spread
        if encode_pairs(with_prefix(translator.prefix, [pair]), vocabulary, limit)
    ]
    translations = translator.translate([source for source, _ in samples], beam=1)
    tokens = sum(batch.tokens for batch in batches)
    return {
        "valid_loss": sum(losses) / tokens,
        "valid_accuracy": sum(hits) / tokens,
        "samples": [
            {"source": source, "reference": reference, "translation": translation}
            for (source, reference), translation in zip(samples, translations, strict=True)
        ],
    }


def measures(translator: Translator, pairs: Sequence[Pair], beam: int) -> dict[str, float]:
    """The four numbers by which every experiment judges a translator."""
    scores = translator.score(pairs, beam)
    if scores.note:
        warn(scores.note)
    loss = validate(translator, pairs).get("valid_loss", math.nan)
    return {"bleu": scores.bleu, "chrf": scores.chrf, "exact": scores.exact, "loss": loss}


def _loss_and_hits(model: EncoderDecoder, batch: Batch) -> tuple[float, int]:
    logits, wanted = model(batch.source, batch.target[:, :-1]), batch.target[:, 1:]
    loss = F.cross_entropy(logits, wanted, ignore_index=PAD, reduction="sum")
    hits = (to_host(logits.argmax(axis=-1)) == wanted) & (wanted != PAD)
    return loss.item(), int(hits.sum())
