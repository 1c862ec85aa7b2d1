"""The faults that lesson 16 hides. Make your own diagnosis before you read on."""

from typing import Any

import numpy as np

from minitransformer import nn, optim
from minitransformer.autograd import Tensor, override
from minitransformer.backend import Array
from minitransformer.config import Config
from minitransformer.errors import InputError, unknown
from minitransformer.models import Transformer
from minitransformer.nn import functional as F
from minitransformer.symbols import PAD


def with_fault(healthy: type, case: str) -> type:
    """Lesson 16's class `healthy`, under the same name, with the fault of a case from A to G."""
    if case not in list(CASES):
        raise unknown("case", case, CASES)
    is_transformer = isinstance(healthy, type) and issubclass(healthy, Transformer)
    if not (is_transformer and hasattr(healthy, "mean_loss") and hasattr(healthy, "step")):
        raise InputError("Pass a subclass of mt.Transformer with the methods mean_loss and step.")
    return type(healthy.__name__, (CASES[case], healthy), {})


class CaseA(Transformer):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        for network in self.modules():
            if isinstance(network, nn.FeedForward):
                for weight in network.parameters():
                    weight.data = np.zeros_like(weight.data)


class CaseB(Transformer):
    def decode(
        self, target: Any, memory: Tensor, memory_mask: Array, cache: nn.Cache | None = None
    ) -> Tensor:
        x = self.embed(target)
        mask = np.tri(x.shape[1], k=1, dtype=bool)[None, None]
        for layer in self.decoder:
            x = layer(x, memory, mask, memory_mask)
        return self.decoder_norm(x) if self.decoder_norm else x


class CaseC(Transformer):
    mean_loss: Any

    def step(self, optimizer: optim.Optimizer, batch: tuple[np.ndarray, np.ndarray]) -> float:
        loss = self.mean_loss(batch)
        loss.backward()
        optimizer.step()
        return loss.item()


class CaseD(Transformer):
    def mean_loss(self, batch: tuple[np.ndarray, np.ndarray]) -> Tensor:
        source, target = batch
        read, wanted = target[:, 1:], target[:, 1:]
        return F.cross_entropy(self(source, read), wanted, ignore_index=PAD)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.p)


class CaseE(Transformer):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.dropout = Dropout(config.dropout)


class MultiHeadAttention(nn.MultiHeadAttention):
    def split_heads(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), self.heads, x.shape[1], -1)

    def merge_heads(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), x.shape[2], -1)


class CaseF(Transformer):
    def __init__(self, config: Config) -> None:
        with override(nn.MultiHeadAttention, MultiHeadAttention):
            super().__init__(config)


class CaseG(Transformer):
    def encode(self, source: Any) -> tuple[Tensor, Array]:
        memory, mask = super().encode(source)
        return memory, np.ones_like(mask)


CASES = dict(zip("ABCDEFG", [CaseA, CaseB, CaseC, CaseD, CaseE, CaseF, CaseG], strict=True))
