"""Oddities of systems that the tests do not run on. Each system is mocked."""

import importlib
import platform
import sys
import warnings

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import backend
from minitransformer.backend.memory import keep_freed_memory


@pytest.mark.parametrize("system", ["win32", "darwin", "linux"])
def test_only_linux_is_asked_for_its_c_library(monkeypatch, system):
    asked = []
    monkeypatch.setattr(platform, "libc_ver", lambda: asked.append(system) or ("", ""))
    monkeypatch.setattr(sys, "platform", system)
    keep_freed_memory()
    assert bool(asked) == (system == "linux")


def m4_matmul(a, b):
    """The right product, with the flags for division by zero, overflow and invalid all raised."""
    np.divide([1, 1e308, 0], [0, 1e-308, 0])
    return a @ b


@pytest.mark.parametrize(
    "system, matmul, warned",
    [
        ("darwin", m4_matmul, ["exp"]),
        ("darwin", lambda a, b: a @ b, ["matmul", "exp"]),
        ("linux", m4_matmul, ["matmul", "exp"]),
    ],
)
def test_products_are_silenced_only_where_they_cry_wolf(monkeypatch, system, matmul, warned):
    huge = np.full((2, 2), 1e300)
    monkeypatch.setattr(np, "matmul", matmul)
    monkeypatch.setattr(sys, "platform", system)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        importlib.reload(backend)
        assert np.isinf(huge @ huge + np.exp(huge)).all()
    assert [str(x.message) for x in caught] == [f"overflow encountered in {x}" for x in warned]


def test_a_false_overflow_does_not_excuse_a_gradient_of_nan():
    class Wrong(mt.Op):
        def forward(self, x):
            return 2 * x

        def backward(self, dy):
            return m4_matmul(dy, np.eye(3)) * np.nan

    with pytest.raises(mt.GradientError):
        mt.gradcheck(Wrong, np.ones((2, 3)))
