"""Counts in order of time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.inputs.counts import Counts

MAX_PERIODS = 20_000


@dataclass(frozen=True)
class Series:
    """Rows of one period add up."""

    rows: Counts
    period_of_row: Array
    times: Array
    """In periods since the first."""
    names: Array

    @staticmethod
    def from_counts(rows: Counts, min_period_count: int = 2) -> "Series":
        """Return the counts by period.

        Args:
            rows: Rows of events and exposures.
            min_period_count: The least number of periods.

        Raises:
            InputError: There are fewer.
        """
        times, first, period_of_row = np.unique(rows.steps, return_index=True, return_inverse=True)
        if not min_period_count <= len(times) <= MAX_PERIODS:
            raise InputError(
                f"this takes {min_period_count} to {MAX_PERIODS:,} periods, not {len(times):,}"
            )
        return Series(rows, period_of_row, times.astype(float), rows.periods[first].astype(str))

    @cached_property
    def events(self) -> Array:
        """The total of each period."""
        return np.bincount(self.period_of_row, self.rows.events)

    @cached_property
    def exposures(self) -> Array:
        """The total of each period."""
        return np.bincount(self.period_of_row, self.rows.exposures)

    @cached_property
    def periods(self) -> Array:
        """Increasing whole numbers: the user's own, such as years, or else 1, 2, 3 and so on."""
        period_numbers = np.array(
            [
                int(name) if name.removeprefix("-").isdecimal() and len(name) < 16 else 0
                for name in self.names
            ]
        )
        usable = (np.diff(period_numbers) > 0).all() and np.ptp(period_numbers) < MAX_PERIODS
        return period_numbers if usable else np.arange(1, len(period_numbers) + 1)

    @property
    def observed_rates(self) -> tuple[Array, Array]:
        """Times and rates, of the periods that have any exposure."""
        seen = self.exposures > 0
        return self.times[seen], self.events[seen] / self.exposures[seen]

    @cached_property
    def clock(self) -> Array:
        """The times, in the user's own numbers where those are evenly spaced, as years are."""
        strides = np.diff(self.periods) / np.diff(self.times)
        return self.periods * 1.0 if np.ptp(strides) == 0 else self.times

    def find_first_index(self, label: str) -> int:
        """Return the index of the first period that does not begin before one.

        Args:
            label: That period.

        Raises:
            InputError: It leaves no period on one side.
        """
        indices = np.flatnonzero(np.char.lower(self.names) == label.strip().lower())
        if not len(indices):
            from exactbayes.inputs.dates import find_period_index

            indices = np.array([find_period_index(self.names, label)])
        if not 0 < indices[0] < len(self.names):
            raise InputError(
                f"{label!r} must come after the first period, {self.names[0]}, and by the last, "
                f"{self.names[-1]}"
            )
        return int(indices[0])

    def deflate_counts(self, inflation: float) -> "Series":
        """Return a Poisson series that is as informative as this overdispersed one.

        Args:
            inflation: The variance over that of the model, from 1 up.
        """
        return replace(self, rows=self.rows.deflate_counts(inflation))

    def get_period_name(self, period: float) -> str:
        """Return a period's name.

        Args:
            period: Its number.
        """
        return str(self.names[np.searchsorted(self.periods, period)])
