"""Array types, and the batching that keeps memory bounded."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactbayes.common.cores import get_core_count
from exactbayes.common.deadline import limit_time

type Array = NDArray[Any]

type Real = Any
"""A number, or an array of them for a batch."""

type Columns = Mapping[str, Array]
"""Values of scalar parameters, labelled as ArviZ labels them: `rate`, `theta[A]`."""

type LogDensity = Callable[[Array], Array]
"""Maps points, one per row, to their log densities."""

MAX_BATCH_ELEMENTS = 250_000


def apply_in_batches(
    function: Callable[[Array], Array],
    rows: Array,
    elements_per_row: int = 1,
    in_threads: bool = False,
) -> Array:
    """Return `function(rows)`, computed in batches that bound the memory.

    Args:
        function: Maps rows to as many rows.
        rows: Split along the first axis.
        elements_per_row: The number of elements that the work on one row takes.
        in_threads: Whether to use every core, for a function that keeps no state.
    """
    size = max(1, MAX_BATCH_ELEMENTS // max(1, elements_per_row))
    batches = [rows[i : i + size] for i in range(0, len(rows) or 1, size)]
    return np.concatenate(
        map_in_threads(function, batches) if in_threads else [*map(function, batches)]
    )


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return the result for each item.

    NumPy and compiled code release the GIL, so this uses every core.

    Args:
        function: Must be safe in threads.
        items: Its arguments.

    Raises:
        KeyboardInterrupt: After the running items have stopped.
    """

    def call_without_warnings(item: T) -> R:
        with np.errstate(all="ignore"):
            return function(item)

    if len(items) == 1 or threading.current_thread().name.startswith("exactbayes"):
        return list(map(call_without_warnings, items))
    with ThreadPoolExecutor(get_core_count(), "exactbayes") as pool:
        try:
            return list(pool.map(call_without_warnings, items))
        except KeyboardInterrupt:
            with limit_time(0):  # the running items stop at their next poll
                pool.shutdown(cancel_futures=True)
            raise


def split_into_chunks(rows: Array, elements_per_row: float) -> list[Array]:
    """Return chunks that fit the processor's cache, and seldom make threads wait.

    Args:
        rows: Split along the first axis.
        elements_per_row: The number of elements that the work on one row takes.
    """
    return np.array_split(
        rows, int(np.clip(len(rows) * elements_per_row // 150_000, 1, len(rows) or 1))
    )


def build_cartesian_product(*axes: Array) -> Array:
    """Return one row for each cell of the grid, in C order.

    Args:
        *axes: The values along each.
    """
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def compute_mass_above(densities: Array, mass: Array) -> Array:
    """Return for each cell the fraction of the mass in cells of higher density.

    Args:
        densities: The cells' densities.
        mass: Their masses, of the same shape.
    """
    order = np.argsort(-densities, axis=None, kind="stable")
    ranked, above = mass.ravel()[order], np.empty(mass.size)
    above[order] = (ranked.cumsum() - ranked) / ranked.sum()
    return above.reshape(mass.shape)


def normalise_log_weights(log_weights: Array) -> tuple[Array, float]:
    """Return weights that sum to one, and the log of their sum before scaling.

    Args:
        log_weights: Of any shape.
    """
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    total = weights.sum()
    return weights / total, float(top + np.log(total))


def parse_array(text: str) -> Array:
    """Return the numbers of a worked example.

    Args:
        text: Numbers between spaces.
    """
    return np.array(text.split(), float)
