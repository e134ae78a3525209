"""The errors that users are meant to see."""

import math
from enum import Enum, auto
from typing import Any


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause."""


class DiscreteParameterError(InputError):
    """A sampler needs a gradient, and the model has discrete parameters."""


class SamplingError(InputError):
    """A sampler of ours could not start or run on the model."""


class FailureCause(Enum):
    """Why an integration failed."""

    ZERO_DENSITY = auto()
    IMPROPER = auto()
    TOO_MANY_MODES = auto()
    PRECISION = auto()
    TOO_LARGE = auto()
    NOT_CONVERGED = auto()
    ASSUMPTION_VIOLATED = auto()
    TIMEOUT = auto()


class IntegrationError(InputError):
    """A numerical method could not bound its error. Every method fails in this one way.

    Args:
        cause: The kind of failure.
        details: The message, as a clause with no full stop.
        posterior: The unconverged `ExactPosterior`, if there is one.
    """

    def __init__(self, cause: FailureCause, details: str, posterior: Any = None) -> None:
        """Keep the cause beside the message.

        Args:
            cause: The kind of failure.
            details: The message, as a clause.
            posterior: The unconverged one, if any.
        """
        super().__init__(details)
        self.cause, self.posterior = cause, posterior


class NoReferenceError(InputError):
    """No method gave a reference within `max_error` and `timeout`. The message names the cause."""


def require_positive(**values: float | None) -> None:
    """Validate options that must be positive.

    Args:
        **values: By name; None passes.

    Raises:
        InputError: One is not a finite number above 0.
    """
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name.replace('_', ' ')} must be a number above 0, not {value:g}")


def require_no_columns(*columns: object) -> None:
    """Validate the options of a worked example.

    Args:
        *columns: The options that name columns.

    Raises:
        InputError: One is given.
    """
    if any(column is not None for column in columns):
        raise InputError("a column was named, but no data were given")
