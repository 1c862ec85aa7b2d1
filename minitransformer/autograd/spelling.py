"""We spell as NumPy does. PyTorch's spelling gets an error that gives ours."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn, TypeVar, cast

from minitransformer.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}


class SpellingError(InputError, TypeError, AttributeError):
    """It is also the error that Python would raise, so `hasattr` works."""


def numpy_spelling(function: Function) -> Function:
    @wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        if theirs := [name for name in keywords if name in KEYWORDS]:
            pairs = (f"{KEYWORDS[name]}= for {name}=" for name in theirs)
            raise SpellingError(f"{function.__name__} is as in NumPy: write {' and '.join(pairs)}.")
        return function(*args, **keywords)

    return cast(Function, checked)


def spelled(ours: str) -> property:
    """Stands in the place of a method of PyTorch's."""

    def refuse(tensor: Any) -> NoReturn:
        raise SpellingError(f"A tensor is as in NumPy here: write {ours}.")

    return property(refuse)
