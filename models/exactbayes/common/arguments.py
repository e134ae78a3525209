"""Validate the arguments of a public function against its annotations."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

import numpy as np

from exactbayes.common.options import Numbers, Pair
from exactbayes.common.validation import is_number, require_argument


def _is_pair(value: Any) -> bool:
    return isinstance(value, Collection) and len(value) == 2 and all(map(is_number, value))


# By annotation: the test, and what the message says that the value must be.
RULES: dict[object, tuple[Callable[[Any], bool], str]] = {
    float: (is_number, "a finite number"),
    int: (lambda value: is_number(value) and value == int(value), "a whole number"),
    bool: (lambda value: isinstance(value, int | np.bool_) and value in (0, 1), "True or False"),
    str: (lambda value: isinstance(value, str), "a string"),
    Pair: (_is_pair, "two finite numbers"),
    Numbers: (np.iterable, "a list of numbers"),
}


def validate_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Return a wrapper that raises `InputError` for an argument that does not fit its annotation.

    Args:
        function: A public function.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> R:
        for name, value in signature.bind(*args, **keywords).arguments.items():
            parameter = signature.parameters[name]
            if value is not None or parameter.default is not None:
                for kind, (is_valid, expected) in RULES.items():
                    if parameter.annotation in (kind, kind | None):  # type: ignore[operator]
                        require_argument(is_valid(value), name, expected, value)
        return function(*args, **keywords)

    return call
