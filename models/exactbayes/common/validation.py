"""Checks of the arguments of public functions."""

import math
from numbers import Real
from typing import Any

import numpy as np

from exactbayes.common.errors import InputError

MAX_SHOWN_CHARACTERS = 60


def is_number(value: object) -> bool:
    """Return whether `value` is a finite real number, or an array that holds just one.

    Args:
        value: Any argument.
    """
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def require_argument(is_valid: object, name: str, expected: str, value: object) -> None:
    """Validate one argument.

    Args:
        is_valid: The result of the test.
        name: The parameter.
        expected: What it must be.
        value: What it is.

    Raises:
        InputError: The test failed.
    """
    if not is_valid:
        shown = f"{value:g}" if isinstance(value, float) else repr(value)
        raise InputError(f"{name} must be {expected}, not {shown[:MAX_SHOWN_CHARACTERS]}")


def require_probability(**values: Any) -> None:
    """Raise an `InputError` unless each value lies strictly between 0 and 1.

    Args:
        **values: By the parameter's name.
    """
    for name, value in values.items():
        require_argument(is_number(value) and 0 < value < 1, name, "between 0 and 1", value)
