"""How the model does on sentences that it is not trained on."""

from collections.abc import Sequence
from typing import Any

from minitransformer.autograd import no_grad
from minitransformer.backend import to_host
from minitransformer.backend.threads import Map
from minitransformer.data import Pair
from minitransformer.data.batches import Batch, Batches, encode_pairs
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD
from minitransformer.tasks.translation import Translator
from minitransformer.tasks.translation.translator import evaluating

SAMPLES = 3
BATCH_TOKENS = 512  # all the logits of a batch are held at once


class Validation:
    def __init__(self, translator: Translator, pairs: Sequence[Pair]) -> None:
        self.translator, limit = translator, translator.max_length
        examples = encode_pairs(pairs, translator.vocabulary, limit)
        self.batches = list(Batches(examples, BATCH_TOKENS).epoch()) if examples else []
        spread = pairs[:: max(1, len(pairs) // SAMPLES)][:SAMPLES]
        self.samples = [
            pair for pair in spread if encode_pairs([pair], translator.vocabulary, limit)
        ]

    def measure(self, pool_map: Map = map) -> dict[str, Any]:
        """The loss without smoothing, the share of next tokens that are right, and samples."""
        if not self.batches:
            return {}
        with evaluating(self.translator.model), no_grad():
            losses, hits = zip(*pool_map(self._loss_and_hits, self.batches), strict=True)
        tokens = sum(batch.tokens for batch in self.batches)
        translations = self.translator.translate([source for source, _ in self.samples], beam=1)
        return {
            "valid_loss": sum(losses) / tokens,
            "valid_accuracy": sum(hits) / tokens,
            "samples": [
                {"source": source, "reference": reference, "translation": translation}
                for (source, reference), translation in zip(self.samples, translations, strict=True)
            ],
        }

    def _loss_and_hits(self, batch: Batch) -> tuple[float, int]:
        wanted = batch.target[:, 1:].reshape(-1)
        logits = self.translator.model(batch.source, batch.target[:, :-1]).reshape(len(wanted), -1)
        loss = F.cross_entropy(logits, wanted, ignore_index=PAD, reduction="sum")
        hits = (to_host(logits.data.argmax(axis=-1)) == wanted) & (wanted != PAD)
        return loss.item(), int(hits.sum())
