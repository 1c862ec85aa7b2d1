"""What a model is trained to do. A task owns its data, its loss and its measures."""

from collections.abc import Sequence
from typing import Any, Protocol

from minitransformer.autograd import Tensor


class Examples(Protocol):
    """A batch, whatever is in it."""

    @property
    def tokens(self) -> int: ...  # how many there are to predict
    @property
    def size(self) -> int: ...  # in tokens, padding included
    def split(self, count: int) -> Sequence["Examples"]: ...
    def joined(self, other: Any) -> "Examples": ...


class Task(Protocol):
    """All that a training step and its loop know of the data."""

    def batch(self, index: int) -> Examples: ...  # the same for the same index
    def loss(self, model: Any, batch: Any) -> Tensor: ...  # summed over the batch's tokens
    def validate(self, model: Any) -> dict[str, Any]: ...  # for the log
