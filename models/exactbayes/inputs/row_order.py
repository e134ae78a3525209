"""The order in time of a table's rows, where it has one."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError

if TYPE_CHECKING:
    from exactbayes.inputs.table import Table

SORTED_FRACTION = 0.9  # of the steps that go one way, in values that were sorted
MAX_RUN_FRACTION = 0.8  # runs of equal rows over rows, in a frequency table that was expanded


def find_time_order(table: "Table", taken: Collection[str | None]) -> Array | None:
    """Return the indices that sort the rows by a column of distinct times, or None.

    Args:
        table: The cells of a file.
        taken: The columns that have a role already.
    """
    from exactbayes.inputs.timeline import find_period_columns, read_timeline

    if not (columns := find_period_columns(table, None, list(taken))):
        return None
    try:
        steps = read_timeline(table, columns).steps
    except InputError:  # the times have no role, so they need not be legible
        return None
    return np.argsort(steps) if len(np.unique(steps)) == len(steps) else None


def may_be_in_time_order(response: Array, predictors: Array | None = None) -> bool:
    """Return False for rows that were sorted by the response, or expanded from a frequency table.

    Args:
        response: The values in the order of the file, shape (n,).
        predictors: The other columns, shape (n, k).
    """
    if len(response) < 2:
        return False
    columns = response[:, None] if predictors is None else np.column_stack([response, predictors])
    steps = np.diff(columns, axis=0)
    is_sorted = np.maximum((steps >= 0).mean(axis=0), (steps <= 0).mean(axis=0)) >= SORTED_FRACTION
    if is_sorted[0] and not is_sorted[1:].any():
        return False
    starts = columns[np.append(True, steps.any(axis=1))]
    is_expanded = len(starts) <= MAX_RUN_FRACTION * len(columns)
    return not (is_expanded and len(np.unique(starts, axis=0)) == len(starts))
