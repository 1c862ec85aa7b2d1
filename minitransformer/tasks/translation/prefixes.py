"""T5 learned many tasks at once. A few words before each source say which one is meant."""

from collections.abc import Iterable

from minitransformer.config_rules import TEXT, checked
from minitransformer.data import Pair
from minitransformer.data.reading.direction import Layout
from minitransformer.data.reading.headers import meanings
from minitransformer.errors import warn

ENGLISH_TO_GERMAN = "translate English to German:"


def prefixed(prefix: str, source: str) -> str:
    """A blank source stays blank."""
    prefix = checked("prefix", prefix, TEXT).strip()
    return f"{prefix} {source.strip()}" * bool(source.strip()) if prefix else source


def with_prefix(prefix: str, pairs: Iterable[Pair]) -> list[Pair]:
    return [(prefixed(prefix, source), target) for source, target in pairs]


def warn_of_other_languages(prefix: str, layout: Layout) -> None:
    if prefix != ENGLISH_TO_GERMAN:  # first, since the names of the languages are slow to load
        return
    found = [{code for role, code in meanings(x) if role == "language"} for x in layout.names]
    if any(x and code not in x for x, code in zip(found, ("en", "de"), strict=False)):
        warn(
            f"The pairs go from {' to '.join(layout.names)}, but the model is told to "
            f'"{prefix}". Give another --prefix, such as "translate English to French:".'
        )
