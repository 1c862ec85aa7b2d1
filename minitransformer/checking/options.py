from dataclasses import dataclass, fields

from minitransformer.config import key
from minitransformer.config_rules import COUNT, WHOLE, Rule, checked

SWITCH = Rule("True or False", bool, lambda _: True)
SMALL = Rule("a number above 0 and below 1", float, lambda x: 0 < x < 1)


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """How `gradcheck` works. docs/gradcheck.md explains each option."""

    seed: int = key(0, WHOLE)  # for upstream gradients, parameters, directions and dropout
    tolerance: float = key(1e-5, SMALL)  # as a share of the gradient's largest entry
    entries: int = key(1000, WHOLE)  # the most entries that are nudged one at a time
    directions: int = key(2, COUNT)  # random directions for each of the larger inputs
    randomize: bool = key(True, SWITCH)  # the parameters
    search: bool = key(True, SWITCH)  # after a failure, for a small edit that repairs backward

    def __post_init__(self) -> None:
        for option in fields(self):
            checked(option.name, getattr(self, option.name), option.metadata["rule"])
