"""Rows that sum up other rows, and so are not data."""

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array

TOTAL = (
    r"(?i)\W*(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma?|gesamt|insgesamt|overall|all)"
)
SUMMARY = rf"{TOTAL}\W*|(?i)(mean|average)\W*"


def find_total_labels(cells: pd.DataFrame) -> tuple[Array, Array]:
    """Return the rows that their labels make certain to be summaries, and all that could be.

    Args:
        cells: Of a table.
    """
    certain, possible = np.zeros((2, len(cells)), bool)
    for _, texts in cells.select_dtypes(exclude="number").items():
        rows = np.flatnonzero(texts.str.match(rf"{TOTAL}\b|(?i)mean|average"))
        possible[rows] = True
        certain[rows] |= texts.iloc[rows].str.fullmatch(SUMMARY).to_numpy()
    # A last row with no label, under rows that all have one.
    first = cells.iloc[:, 0]
    possible[-1:] |= len(cells) > 2 and (first == "").sum() == 1 and first.iloc[-1] == ""
    # In a plain list, the label can have a line of its own above the sum.
    possible[-1:] |= cells.shape[1] == 1 and certain[-2:-1].any()
    return certain, possible


def find_sum_rows(values: Array, certain: Array, possible: Array) -> Array:
    """Return which rows hold a running total, a subtotal, the grand total or nothing.

    Args:
        values: The numeric cells, shape (rows, columns).
        certain: Whether each row's label makes it a summary.
        possible: Whether it could.
    """
    totals = np.zeros(len(values), bool)
    sums = np.nan_to_num(values).cumsum(axis=0) - np.nan_to_num(values)
    everything = np.nansum(values[~possible], axis=0)
    previous, counted = np.zeros((2, values.shape[1]))
    for row in np.flatnonzero(possible):
        above = sums[row] - counted
        holds_sum = np.isclose(values[row], [above, above - previous, everything], 1e-6, 0)
        holds_sum &= certain[row] | (values[row] != 0)
        if holds_sum.any() or np.isnan(values[row]).all():
            totals[row], previous, counted = True, above, counted + np.nan_to_num(values[row])
    return totals
