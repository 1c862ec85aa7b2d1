"""The training step, and the loop around it. Read step.py first."""

from minitransformer.training.api import train
from minitransformer.training.presets import PRESETS

__all__ = ["PRESETS", "train"]
