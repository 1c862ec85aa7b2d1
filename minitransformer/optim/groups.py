"""Parameter groups: some of the parameters, with settings of their own."""

import inspect
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from minitransformer.autograd import Tensor
from minitransformer.errors import InputError, unknown

Params = Iterable[Tensor] | Iterable[Mapping[str, Any]]


def parameter_groups(params: Params, kind: type) -> list[dict[str, Any]]:
    """Each has its "params", and those arguments of the optimiser `kind` that it sets itself."""
    given: list[Any] = list(params) if isinstance(params, Iterable) else []
    are_groups = given and all(isinstance(entry, Mapping) for entry in given)
    groups = [dict(entry) for entry in given] if are_groups else [{"params": given}]
    known = inspect.signature(kind).parameters
    for group in groups:
        members = group.get("params")
        members = list(members) if isinstance(members, Iterable) else [members]
        if not given or not all(isinstance(param, Tensor) for param in members):
            raise InputError(
                "An optimiser needs a list of tensors, such as model.parameters(), or a list of "
                'groups, such as {"params": layer.parameters(), "lr": 0.1}.'
            )
        group["params"] = list(dict.fromkeys(members))  # a tied parameter is stepped once
        for name in group.keys() - {"params"}:
            if name not in known and not any(x.kind == x.VAR_KEYWORD for x in known.values()):
                raise unknown("setting of a group", name, known)
        require_not_negative(**{name: x for name, x in group.items() if isinstance(x, Real)})
    listed = [param for group in groups for param in group["params"]]
    if len(set(listed)) < len(listed):
        raise InputError("A parameter is in two groups, so it is not clear whose settings it has.")
    return groups


def require_not_negative(**settings: Any) -> None:
    for name, value in settings.items():
        if not value >= 0:
            raise InputError(f"{name} must be a number from 0 up, not {value}.")
