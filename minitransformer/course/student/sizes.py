"""How large each layer's output is, and how large the gradient that comes back to it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from minitransformer.autograd import Tensor, grad
from minitransformer.autograd.modes import forward_only
from minitransformer.backend import is_array, to_host
from minitransformer.errors import InputError
from minitransformer.nn import Module
from minitransformer.plots.sizes import Sizes, size_chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WHOLE = "(whole model)"


def draw_sizes(model: Module, loss: Callable[[], Tensor], depth: int | None = None) -> "Figure":
    """Draw what `layer_sizes` measures, as in draw_sizes(model, lambda: model(x).sum())."""
    return size_chart(layer_sizes(model, loss, depth))


def layer_sizes(model: Module, loss: Callable[[], Tensor], depth: int | None = None) -> Sizes:
    """{name: (activation, gradient)}: the root mean square of each output of each module.

    `loss()` runs the model and returns one number. `depth=1` keeps to the model's own parts,
    and 2 adds theirs. A gradient is None if the loss's graph does not lead to that output. Both
    sizes are None for a module that was never called.
    """
    if not isinstance(model, Module) or not callable(loss) or isinstance(loss, Module):
        raise InputError("Pass a module and a function, as in (model, lambda: model(x).sum()).")
    if depth is not None and not (isinstance(depth, int | np.integer) and depth >= 0):
        raise InputError(f"depth is a whole number from 0 up, or None for all, not {depth!r}.")
    modules = _modules_down_to(model, depth)
    calls: list[tuple[str, list[tuple[str, Any, float]]]] = []  # each output: place, array, size
    with np.errstate(all="ignore"), forward_only(record=True):  # the result shows any NaN
        with _recording(model, modules, calls):
            y = loss()
        if not (isinstance(y, Tensor) and y.data.size == 1):
            found = f"a tensor of shape {y.shape}" if isinstance(y, Tensor) else type(y).__name__
            raise InputError(f"The function must return a tensor with one number, not {found}.")
        if not calls:
            raise InputError("The function called no module of this model. Run the model in it.")
        outputs = [x for _, parts in calls for _, x, _ in parts]
        linked = [x for x in outputs if y.requires_grad and getattr(x, "requires_grad", False)]
        gradients = grad(y, linked, retain_graph=True) if linked else []
    backward = {id(x): _size(dx) for x, dx in zip(linked, gradients, strict=True) if dx is not None}

    sizes: Sizes = {}
    total, so_far = Counter(name for name, _ in calls), Counter[str]()
    for name, parts in calls:
        so_far[name] += 1
        call = f" (call {so_far[name]})" if total[name] > 1 else ""
        for place, x, size in parts:
            sizes[f"{name or WHOLE}{place}{call}"] = size, backward.get(id(x))
    return sizes | {name: (None, None) for name in modules if name and name not in total}


def _modules_down_to(model: Module, depth: int | None) -> dict[str, Module]:
    """Those that can be called. Only a module adds to the depth, and not a list of them."""
    named = dict(model.named_modules())
    return {
        name: module
        for name, module in named.items()
        if hasattr(module, "forward") or type(module).__call__ is not Module.__call__
        if depth is None or sum(f"{name}.".startswith(f"{x}.") for x in named if x) <= depth
    }


@contextmanager
def _recording(model: Module, modules: dict[str, Module], calls: list[Any]) -> Iterator[None]:
    """Add each call's outputs to `calls`. Afterwards each module has the attributes that it had."""

    def recorded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*inputs: Any, **options: Any) -> Any:
            result = function(*inputs, **options)
            calls.append((name, [(place, x, _size(x)) for place, x in _arrays_in(result)]))
            return result

        return call

    before = [(module, type(module), dict(vars(module))) for module in model.modules()]
    try:
        for name, module in modules.items():
            if (kind := type(module)).__call__ is Module.__call__:
                vars(module)["forward"] = recorded(name, module.forward)
            else:  # Python looks for __call__ only in the class
                own = {"__call__": recorded(name, kind.__call__)}
                module.__class__ = type(kind.__name__, (kind,), own)
        yield
    finally:
        for module, kind, attributes in before:
            module.__class__ = kind
            vars(module).clear()
            vars(module).update(attributes)


def _arrays_in(result: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(result, tuple | list | dict):
        for key, part in result.items() if isinstance(result, dict) else enumerate(result):
            yield from _arrays_in(part, f"{place}[{key}]")
    elif isinstance(result, Tensor) or (is_array(result) and result.dtype.kind in "biuf"):
        yield place, result


def _size(x: Any) -> float:
    """The root mean square. It is scaled first, so that no square overflows or rounds to 0."""
    values = np.abs(to_host(x.data if isinstance(x, Tensor) else x).astype(float))
    largest = float(values.max(initial=0))
    if largest == 0 or not np.isfinite(largest):
        return largest
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))
