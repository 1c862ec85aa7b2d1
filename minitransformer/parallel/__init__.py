"""Where the shards of a training step run: here, on threads, in processes, or on MPI's ranks."""

from minitransformer.parallel.processes import Processes
from minitransformer.parallel.serial import Workers
from minitransformer.parallel.threads import Threads

__all__ = ["Processes", "Threads", "Workers"]
