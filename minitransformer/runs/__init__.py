"""The run folder: what is in it, and how it is saved, loaded and reported. See docs/training.md."""

from minitransformer.runs.folder import RunFolder
from minitransformer.runs.record import RunRecord

__all__ = ["RunFolder", "RunRecord"]
