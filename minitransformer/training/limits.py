"""Refusing a run that is too large, before any of it is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager

from minitransformer.config import Config
from minitransformer.errors import InputError
from minitransformer.models.size import parameter_count

# These two grow in proportion when max_parameters is raised.
MAX_LAYERS = 1000  # however narrow a layer is, it takes time to build and to run
MAX_UPDATE_TOKENS = 1_000_000  # the paper's update has 25,000


def require_within_limits(config: Config, parameters: bool = True) -> None:
    usual = Config().max_parameters
    allowed = max(config.max_parameters, usual)
    layers = config.encoder_layers + config.decoder_layers
    tokens = config.batch_tokens * config.accumulate
    _require_at_most(config, "layers", layers, MAX_LAYERS * allowed // usual)
    if parameters:  # after the layers, since counting them builds each layer
        _require_at_most(config, "parameters", parameter_count(config), config.max_parameters)
    what = "tokens in an update (batch_tokens × accumulate)"
    _require_at_most(config, what, tokens, MAX_UPDATE_TOKENS * allowed // usual)


def _require_at_most(config: Config, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"This run would have {size:,} {what}, and the limit is {limit:,}. Make it "
            f"smaller, or raise --set max_parameters=..., which is {config.max_parameters:,}."
        )


@contextmanager
def when_memory_runs_out() -> Iterator[None]:
    """A run that is within the limits may still be too large for this computer."""
    try:
        yield
    except InputError:  # a full GPU is both kinds, and has its own advice
        raise
    except MemoryError:
        raise InputError(
            "Out of memory. Use a smaller model (--preset, or --set width=...), smaller batches "
            "(--set batch_tokens=...), fewer --threads, or a part of the data."
        ) from None
