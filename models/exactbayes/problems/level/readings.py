"""One value for each period, in order of time."""

from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.options import Column, Data
from exactbayes.inputs.columns import Role, open_table, select_columns
from exactbayes.inputs.names import PERIODS

MAX_PERIODS = 10_000


@dataclass(frozen=True)
class Readings:
    """Values in order of time, and the gaps between them."""

    names: list[str]
    values: Array
    gaps: Array
    """From each period to the next."""
    source: str
    notes: tuple[str, ...] = ()


def read_readings(data: Data, period: Column, value: Column, decimal: str | None) -> Readings:
    """Return the readings in a table.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        period: Its column.
        value: Its column.
        decimal: The decimal separator; None to detect it.
    """
    from exactbayes.inputs.timeline import find_period_columns, read_timeline

    requested = Role("value", value, ["value", "values", "level", "y"])
    table = open_table(data, decimal, requested, Role("period", period, PERIODS))
    table, period = table.attach_column("period", period)
    columns = find_period_columns(table, period, [value if isinstance(value, str) else None])
    rows = select_columns(
        table,
        requested,
        *(
            Role(f"period {k}" if k else "period", name, is_label=True)
            for k, name in enumerate(columns)
        ),
    )
    values, steps, names = (
        rows.read_numbers("value"),
        rows.table.row_numbers,
        rows.table.row_numbers.astype(str),
    )
    if columns:
        timeline = read_timeline(rows.table, columns)
        steps, names = timeline.steps, timeline.names
    order = np.argsort(steps, kind="stable")
    if not (gaps := np.diff(steps[order]).astype(float)).all():
        table.raise_error(f"the period {names[order][gaps.argmin()]} has more than one row")
    if not 5 <= len(values) <= MAX_PERIODS:
        table.raise_error(f"this takes 5 to {MAX_PERIODS:,} periods, not {len(values):,}")
    if not np.ptp(np.diff(values[order])):
        table.raise_error("the values have no scatter: they are constant, or on a straight line")
    return Readings(list(map(str, names[order])), values[order], gaps, rows.source, rows.notes)
