"""Event counts with their exposures."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, Real

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Counts:
    """Rows of events and exposures, each of which may stand for several."""

    events: Array
    exposures: Array
    repeats: Array
    """How many periods each row stands for."""
    steps: Array
    """Each row's time, in periods since the first."""
    periods: Array
    """The name of each row's period; failing that, the row's number."""
    labels: "pd.Series | None" = None
    """The site of each row."""
    unit: str = "period"
    source: str = ""
    notes: tuple[str, ...] = ()
    is_series: bool = False
    """Whether `steps` are known to be times: the periods were read, or there is no other column."""

    @staticmethod
    def from_events(
        events: Real, source: str, unit: str, exposures: Real = 1.0, first: int = 1
    ) -> "Counts":
        """Return counts of consecutive periods.

        Args:
            events: One for each.
            source: Where they come from.
            unit: Of exposure, such as "year".
            exposures: One for each, or one for all.
            first: The number of the first period.
        """
        steps = np.arange(np.size(events))
        ones = np.ones(len(steps))
        return Counts(
            ones * events, ones * exposures, ones, steps, first + steps, None, unit, source
        )

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Array) -> "Counts":
        """Return some of the rows.

        Args:
            rows: Their indices.
        """
        arrays = (self.events, self.exposures, self.repeats, self.steps, self.periods)
        labels = None if self.labels is None else self.labels.iloc[rows]
        events, exposures, repeats, steps, periods = (x[rows] for x in arrays)
        return Counts(
            events, exposures, repeats, steps, periods, labels, self.unit, self.source, self.notes
        )

    def deflate_counts(self, inflation: float) -> "Counts":
        """Return Poisson counts that are as informative as these overdispersed ones.

        Args:
            inflation: The variance over that of the model, from 1 up.
        """
        return replace(self, events=self.events / inflation, exposures=self.exposures / inflation)

    def add_note(self, note: str) -> "Counts":
        """Return the counts with one more note.

        Args:
            note: A sentence.
        """
        return replace(self, notes=(*self.notes, note))

    def expand_rows(self) -> "Counts":
        """A frequency table, as one row for each period."""
        rows = self.take(np.repeat(np.arange(len(self)), self.repeats.astype(int)))
        return replace(rows, repeats=np.ones(len(rows)), periods=np.arange(1, len(rows) + 1))

    @property
    def total_events(self) -> float:
        """Over all expanded rows."""
        return float(self.repeats @ self.events)

    @property
    def total_exposure(self) -> float:
        """Over all expanded rows."""
        return float(self.repeats @ self.exposures)

    @property
    def typical_exposure(self) -> float:
        """The mean of the rows that have any."""
        if (self.exposures.round(2) == 1).mean() > 0.5 and self.exposures.max() == 1:
            return 1.0  # whole periods, of which the first and last may be cut short
        return float(self.total_exposure / (self.repeats @ (self.exposures > 0) or 1)) or 1.0

    @property
    def pooled_rate(self) -> float:
        """Half an event is added, so that this is never 0."""
        return (self.total_events + 0.5) / self.total_exposure

    @cached_property
    def log_constant(self) -> float:
        """The part of the Poisson log likelihood that does not depend on the rate."""
        terms = special.xlogy(self.events, self.exposures) - special.gammaln(self.events + 1)
        return float(self.repeats @ terms)
