"""An optimiser's state as named arrays, and back.

"steps" counts the steps, and "3.mean" is parameter 3's mean. If some parameter has gone without a
gradient, "skipped" says for each how often.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from minitransformer.backend import on_device_of, to_host
from minitransformer.errors import InputError, warn


def saved_state(optimizer: Any) -> dict[str, np.ndarray]:
    arrays = {"steps": np.array(optimizer.steps)}
    if any(optimizer._skipped.values()):
        arrays["skipped"] = np.array([optimizer._skipped[i] for i in range(len(optimizer.params))])
    for index, state in enumerate(optimizer.state):
        arrays |= {f"{index}.{name}": to_host(x).copy() for name, x in state.items()}
    return arrays


def restore_state(optimizer: Any, arrays: Mapping[str, np.ndarray]) -> None:
    states, steps = fitting_states(optimizer, arrays), int(arrays["steps"].item())
    # Release 0.1.0 wrote no "skipped". There, a parameter with no state had never had a gradient.
    keeps_state = any(states) or hasattr(optimizer, "betas")  # as Adam always does
    skipped = arrays.get("skipped", [steps if keeps_state and not x else 0 for x in states])
    if "skipped" not in arrays and any(skipped):
        warn(
            f"This state has nothing for parameter {states.index({})}. Either that never had a "
            "gradient, or the state is another model's."
        )
    optimizer.steps, optimizer._skipped = steps, Counter(dict(enumerate(map(int, skipped))))
    for index, (param, state) in enumerate(zip(optimizer.params, states, strict=True)):
        optimizer.state[index] = {k: on_device_of(param.data, x).copy() for k, x in state.items()}


def fitting_states(optimizer: Any, arrays: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """The arrays of each parameter, or an error that names one which cannot be this optimiser's."""

    def misfit(key: str, fault: str) -> InputError:
        return InputError(f"This is not the state of this optimiser: optimizer/{key} {fault}.")

    states: dict[str, dict[str, np.ndarray]] = {str(i): {} for i in range(len(optimizer.params))}
    if "steps" not in arrays or arrays["steps"].size != 1:
        raise misfit("steps", "is not one number")
    skipped = arrays.get("skipped", np.zeros(len(states), int))
    if skipped.shape != (len(states),) or not np.all((skipped >= 0) & (skipped <= arrays["steps"])):
        raise misfit("skipped", f"is not a count for each of {len(states)} parameters")
    known = {str(i): state_names(optimizer, param) for i, param in enumerate(optimizer.params)}
    for key in (key for key in arrays if key not in ("steps", "skipped")):
        index, _, name = key.partition(".")
        names = known.get(index, known["0"])
        if index in states and (names is None or name in names):
            states[index][name] = arrays[key]
        elif names is not None or index.isdigit():
            raise misfit(key, "has no place in it")
    for (index, state), param in zip(states.items(), optimizer.params, strict=True):
        for name in (known[index] or ()) if state else ():
            if name not in state:
                raise misfit(f"{index}.{name}", "is missing")
            if (shape := state[name].shape) != param.shape:
                raise misfit(f"{index}.{name}", f"has shape {shape} instead of {param.shape}")
        shapes = [x.shape for x in state.values() if x.ndim == param.ndim and 1 not in x.shape]
        if shapes and param.shape not in shapes:
            warn(f"The state of parameter {index} has another shape. Is it another model's?")
    return list(states.values())


def state_names(optimizer: Any, param: Any) -> tuple[str, ...] | None:
    """What an optimiser of ours keeps for a parameter. None for a user's: it may keep anything."""
    own = vars(type(optimizer))  # a subclass inherits neither
    if "_state_names_for" in own:
        return optimizer._state_names_for(param)
    return own.get("state_names")
