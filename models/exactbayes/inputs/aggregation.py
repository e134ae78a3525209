"""Counts in time: tally dated rows into periods, and decide what a missing period means."""

from dataclasses import replace

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_count, format_option
from exactbayes.inputs.counts import Counts
from exactbayes.inputs.reader import MAX_ROWS
from exactbayes.inputs.timeline import UNITS, Timeline


def assign_periods(
    rows: Counts, timeline: Timeline, per: str | None, gaps: str | None, exposed: bool
) -> Counts:
    """Return the counts with a period for each row, and with the gaps settled.

    Args:
        rows: Rows of events and exposures.
        timeline: The period of each row.
        per: The calendar unit by which dated rows are tallied.
        gaps: "zero" or "skip", for a period with no row.
        exposed: Whether the rows have exposures of their own.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    rows = replace(rows, steps=timeline.steps, periods=timeline.names)
    sites = np.zeros(len(rows), int) if rows.labels is None else rows.labels.factorize()[0]
    span = int(timeline.steps.max()) + 1
    cells = sites * span + timeline.steps
    rows_by_cell = np.unique(cells, return_counts=True)[1]
    regular = not (timeline.steps % 1).any()
    missing = (sites.max() + 1) * span - len(rows_by_cell) if regular else 0
    if gaps == "zero" and missing and exposed:
        raise InputError(
            "a missing period has no exposure, so it cannot be a zero: use "
            f"{format_option('gaps', 'skip')}"
        )
    if gaps == "zero" and not regular:
        raise InputError(
            f"the periods are not evenly spaced, so {format_option('gaps', 'zero')} needs "
            f"{format_option('per')}"
        )
    if per:
        gaps = gaps or ("skip" if exposed else "zero")
        rows = _sum_by_period(rows, cells, timeline, exposed)
    elif gaps is None and _has_omitted_zeros(rows, missing):
        if ((rows.events == 1).all() and not exposed) or (np.ptp(rows_by_cell) and not missing):
            raise InputError(
                "no row holds 0, and the rows look like single events: tally them by year, "
                f"quarter, month, week or day with {format_option('per')}, or give "
                f"{format_option('gaps', 'skip')} if each row is a whole period"
            )
        if missing:
            raise InputError(
                f"{format_count(missing, 'period')} of {len(rows_by_cell) + missing:,} are "
                "missing, and "
                f"no row holds 0: give {format_option('gaps', 'zero')} if they had no events, or "
                f"{format_option('gaps', 'skip')} if they "
                "were not observed. If a row is an event, tally the rows with "
                f"{format_option('per')}"
            )
    if not missing:
        return rows
    if gaps == "zero":
        return _insert_zero_periods(rows, timeline, span)
    return rows.add_note(
        f"Left out as not observed: {format_count(missing, 'period')} with no row."
    )


def _has_omitted_zeros(rows: Counts, missing: int) -> bool:
    """Whether no count is 0, where Poisson counts of this size would have some that are."""
    periods = len(rows) + missing
    expected = max(np.exp(-rows.events).sum(), periods * np.exp(-rows.events.sum() / periods))
    return bool(rows.events.all() and expected >= 1)


def _sum_by_period(rows: Counts, cells: Array, timeline: Timeline, exposed: bool) -> Counts:
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    operation_costs = replace(rows.take(first), events=np.bincount(cell, rows.events))
    if exposed:
        return replace(operation_costs, exposures=np.bincount(cell, rows.exposures))
    operation_costs = replace(operation_costs, unit=str(timeline.unit))
    operation_costs = operation_costs.add_note(
        f"Tallied by {timeline.unit}, from {_get_period_bounds(timeline)}."
    )
    return replace(
        operation_costs, exposures=_compute_observed_fraction(timeline, operation_costs.steps)
    )


def _get_period_bounds(timeline: Timeline) -> str:
    return " to ".join(timeline.name_steps(np.array([0, timeline.steps.max()])))


def _compute_observed_fraction(timeline: Timeline, steps: Array) -> Array:
    """Of each period. A log is taken to cover whole ones; a monthly series may end in June."""
    days = pd.DatetimeIndex(np.unique(timeline.times))
    for finer in UNITS.values():
        source_periods = days.to_period(finer).drop_duplicates()
        if (
            len(source_periods) == len(days) > 3
            and (source_periods[-1] - source_periods[0]).n == len(source_periods) - 1
        ):
            first, last = days[[0, -1]].to_period(UNITS[str(timeline.unit)])
            before = (source_periods[0].start_time - first.start_time) / (
                first.end_time - first.start_time
            )
            after = (last.end_time - source_periods[-1].end_time) / (
                last.end_time - last.start_time
            )
            unseen = max(before, 0) * (steps == 0) + max(after, 0) * (steps == timeline.steps.max())
            return np.asarray(1 - unseen).round(6)
    return np.ones(len(steps))


def _insert_zero_periods(rows: Counts, timeline: Timeline, span: int) -> Counts:
    sites, names = (
        (np.zeros(len(rows), int), [""]) if rows.labels is None else rows.labels.factorize()
    )
    if len(names) * span > MAX_ROWS:
        raise InputError(f"{len(names) * span:,} periods are more than the limit of {MAX_ROWS:,}")
    absent = np.setdiff1d(np.arange(len(names) * span), sites * span + rows.steps.astype(int))
    site, step = np.divmod(absent, span)
    order = np.argsort(np.append(sites * span + rows.steps, absent), kind="stable")
    labels = (
        None if rows.labels is None else pd.concat([rows.labels, pd.Series(np.take(names, site))])
    )
    filled = replace(
        rows,
        events=np.append(rows.events, np.zeros(len(absent))),
        exposures=np.append(rows.exposures, np.ones(len(absent))),
        repeats=np.append(rows.repeats, np.ones(len(absent))),
        steps=np.append(rows.steps, step),
        periods=np.append(rows.periods, timeline.name_steps(np.arange(span))[step]),
        labels=labels,
    )
    return filled.take(order).add_note(
        f"Counted as 0: {format_count(len(absent), 'period')} with no row."
    )
