"""Optimisers, gradient clipping and learning-rate schedules."""

from minitransformer.optim.base import Optimizer
from minitransformer.optim.clipping import clip_grad_norm_
from minitransformer.optim.muon import Muon
from minitransformer.optim.optimizers import SGD, Adam
from minitransformer.optim.schedules import cosine_schedule, linear_schedule, paper_schedule

__all__ = [
    "Adam",
    "Muon",
    "Optimizer",
    "SGD",
    "clip_grad_norm_",
    "cosine_schedule",
    "linear_schedule",
    "paper_schedule",
]
