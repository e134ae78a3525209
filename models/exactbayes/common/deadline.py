"""A cooperative timeout. Long computations poll it, also in worker threads."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from exactbayes.common.errors import FailureCause, IntegrationError

# Pairs of a monotonic time and its timeout. Runs hold a lock, so one stack serves all threads.
_deadlines: list[tuple[float, float]] = []


@contextmanager
def limit_time(timeout: float) -> Iterator[None]:
    """Make `require_time_left` raise once the block has run for too long.

    Args:
        timeout: In seconds.
    """
    _deadlines.append((time.monotonic() + timeout, timeout))
    try:
        yield
    finally:
        _deadlines.pop()


def get_remaining_seconds() -> float:
    """Return the seconds to the nearest deadline; infinity if there is none."""
    return min(_deadlines, default=(math.inf, 0))[0] - time.monotonic()


def require_time_left() -> None:
    """Poll the deadline.

    Raises:
        IntegrationError: It has passed.
    """
    if get_remaining_seconds() < 0:
        details = f"the computation did not finish within timeout={min(_deadlines)[1]:g} seconds"
        raise IntegrationError(FailureCause.TIMEOUT, details)
