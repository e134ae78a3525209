"""Hold the garbage collector off during a run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RUN_THRESHOLD = 1_000_000  # allocations between collections


@contextmanager
def defer_collection() -> Iterator[None]:
    """Collect seldom inside the block.

    Importing PyMC makes millions of objects that all survive.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], RUN_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
