"""Where the shards of a training step run: here, on threads, or on MPI's ranks."""

from minitransformer.parallel.serial import Workers
from minitransformer.parallel.threads import Threads

__all__ = ["Threads", "Workers"]
