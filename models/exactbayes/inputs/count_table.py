"""Read a table of counts, or a log with one row for each event."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Columns, Data
from exactbayes.inputs import names
from exactbayes.inputs.aggregation import assign_periods
from exactbayes.inputs.columns import is_one
from exactbayes.inputs.counts import Counts
from exactbayes.inputs.frequencies import (
    find_frequency_column,
    has_frequency_name,
    may_hold_frequencies,
)
from exactbayes.inputs.reader import read_table
from exactbayes.inputs.row_order import may_be_in_time_order
from exactbayes.inputs.table import Table
from exactbayes.inputs.timeline import UNITS, Timeline, find_period_columns, read_timeline

MAX_EVENTS = 1e12  # beyond this, rounding swamps the Poisson log density
EXPOSURE_RANGE = 1e-30, 1e30
SITES = ["site", "site id", "site name"]
NOT_COUNTS = [*names.ATTRIBUTES, "population", "aadt", "mileage", "length", "area", "duration"]
MIN_YEAR = 1000


def read_counts(
    data: Data,
    exposure: Columns = None,
    *,
    count: Column = None,
    frequency: Column = None,
    period: Column = None,
    per: str | None = None,
    gaps: str | None = None,
    decimal: str | None = None,
    site: Column = None,
    by_site: bool = False,
    in_time: bool = False,
) -> Counts:
    """Return events and exposures, by row or by period.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        exposure: Columns, which multiply.
        count: The column of events.
        frequency: The column of row frequencies.
        period: The column of periods.
        per: The calendar unit by which dated rows are tallied.
        gaps: "zero" or "skip", for a period with no row.
        decimal: The decimal separator; None to detect it.
        site: The column of sites.
        by_site: Whether rows belong to sites.
        in_time: Whether the order in time is needed; if not, periods that were not asked for need
            not be legible.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    for option, value, choices in ("per", per, UNITS), ("gaps", gaps, ("zero", "skip")):
        if value not in (None, *choices):
            raise InputError(f"{format_option(option)} takes {' or '.join(choices)}, not {value!r}")
    factors = _split_exposures(exposure)
    known = [*names.COUNTS, *names.EXPOSURES, *names.PERIODS, *SITES]
    table = read_table(data, [*known, count, frequency, period, site, *factors], decimal=decimal)
    table, site = table.attach_column("site", site, SITES if by_site else ())
    table, period = table.attach_column("period", period)
    table, count = table.attach_column("count", count)
    is_unweighted = is_one(frequency)
    table, frequency = table.attach_column("frequency", None if is_unweighted else frequency)
    exposures = []
    for factor in factors or [None]:
        table, name = table.attach_column("exposure", factor, names.EXPOSURES)
        exposures += [name] if name else []
    taken = [site, count, frequency, *exposures]
    times = find_period_columns(table, period, taken)
    if (per or gaps) and not times:
        if len(table.columns) > 1 or not per:
            table.raise_error(
                f"name the column of periods with {format_option('period')}; there are "
                f"{table.column_list}"
            )
        times = table.columns
    if not (count or frequency or is_unweighted or per):
        count = _find_tabulated_counts(table, [*taken, *times])
    count = count or _choose_count_column(table, [*taken, *times], times, per)
    if count and not (frequency or is_unweighted):
        frequency = _choose_frequency_column(table, count, [*taken, *times])
    if by_site and not (site or frequency):
        label = table.find_label_column([*taken, count, *times])
        site = label if label and table.drop_blank_rows().read_text(label).is_unique else None
    if by_site and not exposures:
        _require_no_exposure_column(table, [*taken, count, *times])

    timed = in_time or period or per or gaps
    numbers = [name for name in (count, *exposures, frequency) if name]
    table = table.select_data_rows(
        numbers, [name for name in (site, *(times if timed else ())) if name]
    )
    events, sizes, repeats = _read_numbers(table, count, exposures, frequency)
    exposed = bool(exposures) and not (len(factors) == 1 and is_one(factors[0]))
    source = table.describe(
        counts=[count],
        exposure=exposures,
        frequency=[frequency],
        site=[site],
        period=times if timed else [],
    )
    unit = f"unit of {' x '.join(exposures)}" if exposed else "period"
    labels = table.read_labels(site) if site else None
    # A row left out for a missing value keeps its place in time.
    rows = Counts(
        events,
        sizes,
        repeats,
        table.row_numbers - 1,
        table.row_numbers,
        labels,
        unit,
        source,
        table.notes,
    )
    if not (frequency or site or table.get_unused_columns([count, *exposures])):
        rows = replace(rows, is_series=may_be_in_time_order(events))
    if frequency and (per or in_time):
        table.raise_error("a frequency table has no order in time; give one row for each period")
    if by_site and per and not site:
        table.raise_error(f"name the column of sites with {format_option('site')}")
    if frequency or not times or (by_site and not site):
        return rows
    try:
        timeline = read_timeline(table, times, per)
    except InputError:
        if timed:
            raise
        return rows
    return replace(_add_periods(rows, table, timeline, per, gaps, exposed), is_series=True)


def _read_numbers(
    table: Table, count: str | None, exposures: Sequence[str], frequency: str | None
) -> tuple[Array, Array, Array]:
    """Each row's events, exposure and repeats. They are 1 where there is no such column."""
    ones = np.ones(len(table))
    events = table.read_whole_numbers(count, "counts") if count else ones
    repeats = table.read_whole_numbers(frequency, "frequencies") if frequency else ones
    if (total := repeats @ events) > MAX_EVENTS:
        table.raise_error(f"{total:.3g} events are more than the limit of {MAX_EVENTS:g}")
    sizes = np.prod([ones, *(_read_exposures(table, name, events) for name in exposures)], axis=0)
    return events, sizes, repeats


def _add_periods(
    rows: Counts, table: Table, timeline: Timeline, per: str | None, gaps: str | None, exposed: bool
) -> Counts:
    if not (per or gaps) and table.incomplete_row_count >= max(timeline.missing, 1):
        # The note on the missing values explains every gap.
        return replace(rows, steps=timeline.steps, periods=timeline.names)
    try:
        return assign_periods(rows, timeline, per, gaps, exposed)
    except InputError as error:
        table.raise_error(str(error))


def _split_exposures(exposure: Columns) -> list[Column]:
    if isinstance(exposure, list | tuple) and all(isinstance(e, str) for e in exposure):
        return list(exposure)
    return [] if exposure is None else [exposure]


def _choose_count_column(
    table: Table, taken: Sequence[str | None], times: Sequence[str], per: str | None
) -> str | None:
    """None where each row is one event."""
    candidates = [name for name in table.list_measurement_columns() if name not in taken]
    if not any(names.is_named_like(name, names.COUNTS) for name in candidates):
        if per and not (candidates and _is_series(table, times)):
            return None
        if not candidates and len(table.columns) > 1 - bool(times) and table.columns != ["values"]:
            table.raise_error(
                f"no column holds counts; there are {table.column_list}. If each row is one event, "
                f"tally them by year, quarter, month, week or day with {format_option('per')}. If "
                f"not, use {format_option('count')}"
            )
    return table.choose(None, format_option("count"), names.COUNTS, taken, NOT_COUNTS)


def _is_series(table: Table, times: Sequence[str]) -> bool:
    """Whether every period has the same number of rows, as a log of events seldom does."""
    timeline = read_timeline(table.select_data_rows([], times), list(times))
    rows = np.unique(timeline.steps, return_counts=True)[1]
    return not (timeline.missing or (timeline.steps % 1).any() or np.ptp(rows)) and len(rows) > 2


def _find_tabulated_counts(table: Table, taken: Sequence[str | None]) -> str | None:
    """Return the counts beside a column named like `Freq`, or None if that one holds the counts."""
    numeric = [
        name for name in table.get_unused_columns(taken) if name in table.list_numeric_columns()
    ]
    frequencies = [name for name in numeric if has_frequency_name(name)]
    others = [
        name for name in numeric if not (name in frequencies or names.is_identifier_name(name))
    ]
    if not frequencies or len(others) != 1:
        return None
    smallest = np.nanmin(table.drop_blank_rows().read_numbers(others[0]))
    if smallest == 0 or names.is_named_like(others[0], names.COUNTS):
        return others[0]
    if smallest >= MIN_YEAR and others[0] not in table.list_measurement_columns():
        return None
    table.raise_error(
        f"either {frequencies[0]!r} holds the counts, or it says how often each value of "
        f"{others[0]!r} occurred: name the counts with {format_option('count')}"
    )


def _choose_frequency_column(table: Table, count: str, taken: Sequence[str | None]) -> str | None:
    """Any column of numbers beside the counts 0, 1, 2 and so on may say how often each occurred."""
    unused = table.get_unused_columns([count, *taken])
    numeric = [name for name in unused if name in table.list_measurement_columns()]
    counts = table.read_text(count).head(1000)
    counts = counts[counts != ""]
    is_tabulated = list(counts.head(3)) == ["0", "1", "2"] and counts.is_unique
    if not any(has_frequency_name(name) for name in unused):
        if is_tabulated and len(numeric) == 1 and not may_hold_frequencies(numeric[0]):
            table.raise_error(
                f"say what the column {numeric[0]!r} is: give "
                f"{format_option('frequency', numeric[0])} if it says "
                f"how often each count occurred, or {format_option('frequency', 1)} if it does not"
            )
        if not is_tabulated:
            return None
    return find_frequency_column(table, [count, *taken])


def _require_no_exposure_column(table: Table, taken: Sequence[str | None]) -> None:
    for name in table.list_numeric_columns():
        if name not in taken and names.is_named_like(name, names.SIZES):
            table.raise_error(
                f"{name!r} looks like an exposure, which would change the ranking: give "
                f"{format_option('exposure', name)} to use it, or {format_option('exposure', 1)} "
                "to rank the plain counts"
            )


def _read_exposures(table: Table, name: str, events: Array) -> Array:
    values = table.read_numbers(name)
    table.require(name, values >= 0, "is negative, which an exposure cannot be")
    table.require(name, (values > 0) | (events == 0), "is no exposure, yet the row has events")
    usable = (values == 0) | (values == values.clip(*EXPOSURE_RANGE))
    table.require(name, usable, "is outside the limits of 1e-30 and 1e30")
    return values
