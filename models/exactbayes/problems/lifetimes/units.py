"""Read units' times in service, and which of them failed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data, Labels
from exactbayes.inputs.columns import Role, Selection, bind_roles, open_table, select_columns
from exactbayes.inputs.names import is_named_like

if TYPE_CHECKING:
    from exactbayes.inputs.table import Table

TIMES = ["time", "times", "hours", "days", "months", "years", "cycles", "age", "duration", "life"]
FAILURES = ["failed", "failure", "event", "died"]
CENSORINGS = ["censored", "censor", "censoring", "cens", "suspended", "running", "alive"]
STATUSES = ["status", "state", "outcome", "delta", "dead", "death", "fail", *FAILURES, *CENSORINGS]
MAX_DISTINCT = 20_000


@dataclass(frozen=True)
class Units:
    """By row: the time, 1 for a failure or 0, and how many units the row stands for."""

    times: Array
    failed: Array
    frequencies: Array
    source: str
    notes: tuple[str, ...] = ()

    @cached_property
    def failure_count(self) -> float:
        """Over the expanded rows."""
        return float(self.frequencies @ self.failed)

    @cached_property
    def life_table(self) -> Array:
        """Rows of the distinct times, and of the failures and all units that end at each."""
        times, index = np.unique(self.times, return_inverse=True)
        ends = [np.bincount(index, self.frequencies * x) for x in (self.failed, 1)]
        return np.array([times, *ends])


def read_units(
    data: Data,
    time: Column,
    failed: Column,
    failed_value: Labels,
    frequency: Column,
    decimal: str | None,
) -> Units:
    """Return the units in a table. With no column that could say otherwise, all failed.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        time: The column of times.
        failed: The column of statuses.
        failed_value: The labels that mean a failure.
        frequency: The column of row frequencies.
        decimal: The decimal separator; None to detect it.

    Raises:
        InputError: The times or the statuses cannot be used.
    """
    flag = Role(
        "failed",
        failed,
        FAILURES,
        optional=True,
        event_option=format_option("failed_value"),
        event_labels=failed_value,
    )
    roles = flag, Role("time", time, TIMES, excluded=STATUSES), Role.for_frequencies(frequency)
    table = open_table(data, decimal, *roles)
    flag, *others = bind_roles(data, *roles)
    statuses = [name for name in table.columns if is_named_like(name, STATUSES)]
    if flag.given is None and failed_value is not None and len(statuses) == 1:
        flag = replace(flag, given=statuses[0])
    rows = select_columns(table, flag, *others)
    if not rows.columns["failed"]:
        _require_no_status_column(rows, table)
    times, flags = rows.read_numbers("time"), rows.read_counts("failed")
    rows.require("time", times > 1e-30, "is not a time above 0")
    rows.require(
        "failed",
        flags <= 1,
        f"is neither 1, for a failure, nor 0; see {format_option('failed_value')}",
    )
    if not 2 <= len(np.unique(times)) + (not flags.all()) <= MAX_DISTINCT:
        raise InputError(f"this takes 2 to {MAX_DISTINCT:,} different times")
    return Units(times, flags, rows.frequencies, rows.source, rows.notes)


def _require_no_status_column(rows: Selection, table: "Table") -> None:
    """Such a column may say which units failed, or which did not, so the user must say."""
    from exactbayes.inputs.outcomes import list_labels

    unused = rows.table.get_unused_columns(rows.columns.values())
    candidates = [name for name in unused if is_named_like(name, STATUSES)] or [
        name
        for name in unused
        if len(values := set(rows.table.read_text(name))) == 2 or values == {"0"}
    ]
    if candidates:
        choices = " or ".join(
            f"{format_option('failed', name)} (it holds {list_labels(table, name)})"
            for name in candidates
        )
        table.raise_error(
            f"say which units failed: give {choices}, with {format_option('failed_value')} unless "
            "1 marks a "
            f"failure; or {format_option('failed', 1)} if all did"
        )
