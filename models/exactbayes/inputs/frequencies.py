"""Find the column that says how many identical rows a row stands for.

A column that looks like one is used where that is its only reading, and is refused otherwise. It is
never ignored, since it would change every answer.
"""

from collections.abc import Collection

import numpy as np

from exactbayes.common.formatting import format_option
from exactbayes.inputs import names
from exactbayes.inputs.table import Table

NORMALISED_WEIGHT_RANGE = 0.8, 1.25  # of the mean; survey weights are scaled to a mean of 1


def has_frequency_name(column: str) -> bool:
    """Return whether the name says that the column holds frequencies, as `Freq` does.

    Args:
        column: Its name.
    """
    return names.is_named_like(column, names.FREQUENCIES)


def may_hold_frequencies(column: str) -> bool:
    """Return whether the name could be that of frequencies or of weights, as `n` could.

    Args:
        column: Its name.
    """
    return has_frequency_name(column) or names.normalise_column_name(column) in [
        *names.COUNT_WEIGHTS,
        *names.SAMPLING_WEIGHTS,
    ]


def find_frequency_column(
    table: Table, taken: Collection[object], is_categorical: bool = False
) -> str | None:
    """Return the column of frequencies among those with no role, or None.

    Args:
        table: The user's table.
        taken: The columns that have a role.
        is_categorical: Whether the rows are answers or outcomes, beside which a column named
            `weight` is a weight of the row and not of its subject.

    Raises:
        InputError: A column may hold frequencies or sampling weights, or may not.
    """
    unused, numeric = table.get_unused_columns(taken), table.list_numeric_columns()
    candidates = [
        name
        for name in unused
        if name in numeric
        and (may_hold_frequencies(name) or _holds_weights(table, name, is_categorical))
    ]
    if not candidates:
        return None
    column, rows = candidates[0], table.drop_blank_rows()
    values = rows.read_numbers(column)
    if len(candidates) == 1 and np.nanmin(values) == np.nanmax(values) == 1:
        return column
    if (values % 1 > 0).any() or (values < 0).any():
        table.raise_error(
            f"the column {column!r} looks like weights, but only whole-number frequencies can be "
            f"used. To count each row once, give {format_option('frequency', 1)}"
        )
    others = [
        name for name in table.get_unused_columns([column]) if not names.is_identifier_name(name)
    ]
    is_tally = not rows.cells.duplicated(others or None).any()
    # Beside other measurements, `n` may be a sample size and `quantity` just another of them.
    is_clear = has_frequency_name(column) or not set(others) & set(unused) & set(
        table.list_measurement_columns()
    )
    if len(candidates) > 1 or not (is_tally and is_clear):
        table.raise_error(
            f"say what the column {column!r} is: give {format_option('frequency', column)} if "
            "each row stands for "
            f"that many, or {format_option('frequency', 1)} if it does not"
        )
    return column


def _holds_weights(table: Table, column: str, is_categorical: bool) -> bool:
    if names.normalise_column_name(column) not in names.WEIGHTS:
        return False
    lower, upper = NORMALISED_WEIGHT_RANGE
    return is_categorical or bool(lower < np.nanmean(table.read_numbers(column)) < upper)
