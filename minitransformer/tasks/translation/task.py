"""Translation, as training sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from minitransformer.autograd import Tensor
from minitransformer.data.batches import Batch, Batches
from minitransformer.models import EncoderDecoder
from minitransformer.models.consistency import consistency_loss


@dataclass
class Translation:
    batches: Batches
    label_smoothing: float = 0.0
    validation: Callable[[EncoderDecoder], dict[str, Any]] | None = None
    consistency: float = 0.0

    def batch(self, index: int) -> Batch:
        return self.batches[index]

    def loss(self, model: EncoderDecoder, batch: Batch) -> Tensor:
        if self.consistency:
            return consistency_loss(model, *batch, self.label_smoothing, self.consistency)
        return model.loss(batch.source, batch.target, self.label_smoothing)

    def validate(self, model: EncoderDecoder) -> dict[str, Any]:
        return self.validation(model) if self.validation else {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process is sent its shards, so it needs the loss and none of the corpus."""
        return {"label_smoothing": self.label_smoothing, "consistency": self.consistency}
