"""The number of CPU cores that threads and chains may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

_requested_cores: ContextVar[int | None] = ContextVar("cores", default=None)


def get_core_count() -> int:
    """Return the `cores` option of the current run, or else the number of usable cores."""
    return _requested_cores.get() or _count_usable_cores()


@contextmanager
def limit_cores(cores: int | None) -> Iterator[None]:
    """Use `cores` cores inside the block; None keeps the current number.

    Args:
        cores: From 1 up.
    """
    token = _requested_cores.set(cores or _requested_cores.get())
    try:
        yield
    finally:
        _requested_cores.reset(token)


@cache
def _count_usable_cores() -> int:
    """Unlike `os.cpu_count`, loky observes the CPU affinity and a container's quota."""
    from loky import cpu_count

    return int(cpu_count())
