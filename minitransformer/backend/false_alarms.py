"""On an Apple M4, NumPy may warn of overflow in a product that is right (numpy/numpy#28687)."""

import sys
import warnings

import numpy as np


def silence_false_alarms() -> None:
    """Ignore warnings about matrix products, but only on a machine where they mean nothing.

    It is a filter for the whole process, since a student's own `@` sets them off too.
    """
    if sys.platform == "darwin":
        try:  # the version does not tell: some builds of NumPy 2.3 still do it
            with np.errstate(all="raise"):
                np.matmul(np.eye(64), np.eye(64))
        except FloatingPointError:
            warnings.filterwarnings("ignore", ".* encountered in (matmul|dot)$", RuntimeWarning)
