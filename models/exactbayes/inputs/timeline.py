"""The period of each row of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.inputs import dates
from exactbayes.inputs.names import PERIODS, is_time_name, normalise_column_name
from exactbayes.inputs.table import Table

UNITS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
PARTS = ("month", "day"), ("month",), ("quarter",), ("week",)


@dataclass(frozen=True)
class Timeline:
    """The period of each row, as a whole number of steps, and the periods' names."""

    steps: Array
    """For each row, the periods since the first. Whole numbers, if the periods are regular."""
    names: Array
    """For each row, its period as it was written."""
    times: Array
    """For each row, a date or a number."""
    unit: str | None = None
    """That of the calendar, if one step is one of them."""

    @property
    def missing(self) -> int:
        """How many periods between the first and the last have no row."""
        if (self.steps % 1).any():
            return 0
        return int(self.steps.max()) + 1 - len(np.unique(self.steps))

    def name_steps(self, steps: Array) -> Array:
        """Return names for periods that need not have a row.

        Args:
            steps: Their numbers.
        """
        if self.times.dtype.kind != "M":
            stride = np.ptp(self.times) / max(self.steps.max(), 1)
            return np.array([f"{time:.12g}" for time in self.times.min() + stride * steps])
        if self.unit is None:
            stride = np.ptp(self.times) / max(self.steps.max(), 1)
            return np.asarray(np.datetime_as_string(self.times.min() + stride * steps, "D"))
        first = pd.Period(self.times.min(), UNITS[self.unit])
        periods = pd.PeriodIndex.from_ordinals(first.ordinal + steps.astype(int), freq=first.freq)
        return np.asarray((periods.start_time if self.unit == "week" else periods).astype(str), str)


def find_period_columns(table: Table, given: str | None, taken: list[str | None]) -> list[str]:
    """Return the column of periods; or those of the year and its parts, where they stand apart.

    Args:
        table: The cells of a file.
        given: What the user's option holds.
        taken: The columns that have a role already.
    """
    free = {normalise_column_name(name): name for name in table.columns if name not in taken}
    timely = [name for name in free.values() if is_time_name(name)]
    column = given or next((free[name] for name in PERIODS if name in free), None)
    column = column or (timely[0] if len(timely) == 1 else None)
    if column is None:
        return []
    for parts in PARTS:
        names = [free[part] for part in ("year", *parts) if part in free]
        if len(names) > len(parts) and column in (names[1:] if given else names):
            heads = (pd.Index(table.read_text(name).head(50)) for name in names[1:])
            if all(
                np.isfinite(dates.parse_period_numbers(head[head != ""])).any() for head in heads
            ):
                return names[: names.index(given) + 1] if given else names
            return [given or names[1]]  # such as 2020-01, which holds its own year
    return [column]


def read_timeline(table: Table, columns: list[str], per: str | None = None) -> Timeline:
    """Return the period of each row.

    Args:
        table: The cells of a file.
        columns: From `find_period_columns`.
        per: The calendar unit by which dated rows are tallied.
    """
    try:
        if len(columns) > 1:
            parts = pd.DataFrame(
                {normalise_column_name(name): table.read_text(name) for name in columns}
            )
            names = parts.iloc[:, 0].str.cat(parts.iloc[:, 1:].apply(_pad_labels), sep="-")
            times = dates.combine_date_parts(parts)
        else:
            names = table.read_labels(columns[0])
            codes, distinct = names.factorize()
            if pd.Series(distinct).str.fullmatch(r"\d+[.,]0+").all():
                names = names.str.replace(r"[.,]0+$", "", regex=True)
            times = dates.parse_times(pd.Index(distinct), columns[0])[codes]
            _require_clear_months(table, columns[0], times)
        timeline = _build_aggregated_timeline(times, per) if per else _build_regular_timeline(times)
    except InputError as error:
        table.raise_error(str(error).removeprefix(f"{table.source}: "))
    if per:
        steps, index = np.unique(timeline.steps, return_inverse=True)
        names = pd.Series(timeline.name_steps(steps)[index], dtype=str)
    return Timeline(timeline.steps, np.asarray(names, str), timeline.times, timeline.unit)


def _pad_labels(cells: pd.Series) -> pd.Series:
    return cells.str.zfill(2)


def _require_clear_months(table: Table, column: str, times: Array) -> None:
    """As numbers, January and October of 2021.1 to 2021.12 are the same."""
    texts = table.read_text(column)
    if times.dtype.kind == "M" and texts.str.fullmatch(r"\d{4}[.,]\d\d?").all():
        months = set(pd.DatetimeIndex(times).month)
        if {9, 11} <= months and 10 not in months:
            raise InputError("October has become January, as in 2021.1: write months as 2021-10")


def _build_regular_timeline(times: Array) -> Timeline:
    """Number the periods by the longest step that reaches them all."""
    unit = None
    counts: Array | pd.Index
    if times.dtype.kind == "M":
        days = pd.DatetimeIndex(times)
        if days.day.nunique() == 1 or days.is_month_end.all():
            counts, units = 12 * days.year + days.month, {1: "month", 3: "quarter", 12: "year"}
        else:
            counts, units = (days - days.min()) / pd.Timedelta(days=1), {1: "day", 7: "week"}
    else:
        counts, units = times, {}
    steps = np.asarray(counts, float) - np.min(counts)
    if not (steps % 1).any() and steps.max() < 2**53:
        stride = int(np.gcd.reduce(steps.astype(int))) or 1
        steps, unit = steps / stride, units.get(stride)
    elif len(distinct := np.unique(steps)) > 1:
        steps = (steps / np.median(np.diff(distinct))).round(9)
    return Timeline(steps, np.empty(0), times, unit)


def _build_aggregated_timeline(times: Array, per: str) -> Timeline:
    if times.dtype.kind != "M":
        if times.min() < 1000 or times.max() >= 3000 or (per != "year" and not (times % 1).any()):
            raise InputError(f"{format_option('per', per)} needs dates, such as 2020-01-31")
        starts = (times // 1 - 1970).astype("datetime64[Y]")  # years, with a fraction or not
        lengths = (starts + 1).astype("datetime64[s]") - starts
        times = starts + (lengths * (times % 1)).astype("timedelta64[s]")
    else:
        source_periods = _build_regular_timeline(times).unit or "day"
        if list(UNITS).index(source_periods) < list(UNITS).index(per) and len(np.unique(times)) > 3:
            raise InputError(
                f"the dates are a {source_periods} apart, so {format_option('per', per)} cannot "
                "part them"
            )
    ordinals = pd.DatetimeIndex(times).to_period(UNITS[per]).asi8
    return Timeline((ordinals - ordinals.min()).astype(float), np.empty(0), times, per)
