"""A checkpoint's config.json. Each value is checked as it is read."""

from dataclasses import dataclass
from typing import Any

from minitransformer import nn
from minitransformer.config import Config
from minitransformer.config_rules import POSITIVE, Rule, checked
from minitransformer.errors import InputError

MOST_LAYERS = 1000


@dataclass(frozen=True)
class Settings:
    values: dict[str, Any]

    def get(self, key: str, default: Any = None) -> Any:
        """A key that is null counts as left out."""
        return default if self.values.get(key) is None else self.values[key]

    def count(self, key: str, default: int | None = None, least: int = 1) -> int:
        rule = Rule(f"a whole number from {least} up", int, lambda n: n >= least)
        return checked(key, self.get(key, default), rule)

    def layers(self, key: str, default: int | None = None) -> int:
        rule = Rule(f"a whole number from 1 to {MOST_LAYERS}", int, lambda n: 0 < n <= MOST_LAYERS)
        return checked(key, self.get(key, default), rule)

    def number(self, key: str, default: float) -> float:
        return checked(key, self.get(key, default), POSITIVE)

    def flag(self, key: str, default: bool) -> bool:
        return checked(key, self.get(key, default), Rule("true or false", bool, lambda _: True))

    def section(self, key: str) -> "Settings":
        return Settings(checked(key, self.get(key, {}), Rule("an object", dict, lambda _: True)))

    def choice(self, key: str, default: Any, *others: Any) -> Any:
        """To pass over a setting that we do not implement would give wrong numbers."""
        if (value := self.get(key, default)) not in (default, *others):
            ours = " or ".join(map(repr, dict.fromkeys([default, *others])))
            raise InputError(f"{key}={value!r:.80} is not implemented. It can only be {ours}.")
        return value

    def require(self, **only: Any) -> None:
        for key, value in only.items():
            self.choice(key, value)

    def embeddings(self, config: Config, tied: bool) -> tuple[nn.Embedding, nn.Embedding]:
        """The table that scores the output, and the one that embeds the input."""
        table = nn.Embedding(config.vocab_size, config.width)
        return table, table if tied else nn.Embedding(config.vocab_size, config.width)
