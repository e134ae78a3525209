"""Several changes in a Poisson rate, by the recursions of a product partition model.

Given their number, the changes are uniform over the periods, and each segment's rate has the Gamma
prior (Barry and Hartigan 1992; Fearnhead 2006). The sums are exact for a series of up to
MAX_BOUNDARIES periods. A longer one has its changes at evenly spaced periods, and at every period
near the best ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.marginals import Discrete, Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.families.series import Series

MAX_BOUNDARIES = 250
NEGLIGIBLE_MASS = 1e-7  # of a segment


@dataclass(frozen=True)
class Partition:
    """The splits of a series into segments with a constant rate."""

    series: Series
    prior: Gamma
    change_count: int
    boundaries: Array
    """The indices of the periods at which a segment may begin, and then the number of periods."""

    @staticmethod
    def from_series(series: Series, prior: Gamma, change_count: int) -> "Partition":
        """Return the splits with a given number of changes.

        Args:
            series: Counts by period.
            prior: On the rate.
            change_count: That number.
        """
        count = len(series.times)
        boundaries = np.linspace(0, count, min(count, MAX_BOUNDARIES) + 1).round().astype(int)
        return Partition(series, prior, change_count, boundaries)

    def refine(self) -> "Partition":
        """Return it with a boundary at every period near the best changes."""
        if (stride := np.diff(self.boundaries).max()) == 1:
            return self
        near = self.best_changes[:, None] + np.arange(-stride, stride + 1)
        return replace(
            self, boundaries=np.union1d(self.boundaries, near.clip(0, self.boundaries[-1]))
        )

    @cached_property
    def _rates(self) -> Gamma:
        """The posterior rate of the segment from each boundary to each later one."""
        events, exposures = (
            np.append(0, x.cumsum())[self.boundaries]
            for x in (self.series.events, self.series.exposures)
        )
        return self.prior.add_counts(
            np.abs(events - events[:, None]), np.abs(exposures - exposures[:, None])
        )

    @cached_property
    def _log_segments(self) -> Array:
        """Each segment's evidence, times the number of periods for which its end stands."""
        widths = np.append(np.gradient(self.boundaries)[:-1], 1)
        logs = self._rates.log_normaliser - self.prior.log_normaliser + np.log(widths)
        return np.where(self.boundaries > self.boundaries[:, None], logs, -np.inf)

    def _sum_partitions(self, log_segments: Array) -> Array:
        """Row k holds the log evidence of k segments from the first boundary to each one."""
        rows = [np.where(np.arange(len(log_segments)), -np.inf, 0)]
        for _ in range(self.change_count + 1):
            rows.append(np.logaddexp.reduce(rows[-1][:, None] + log_segments))
        return np.array(rows)

    @cached_property
    def _forward(self) -> Array:
        return self._sum_partitions(self._log_segments)

    @cached_property
    def _backward(self) -> Array:
        """Row k holds the log evidence of all but the first k segments, from each boundary on."""
        return self._sum_partitions(self._log_segments[::-1, ::-1].T)[::-1, ::-1]

    @property
    def log_bayes_factors(self) -> Array:
        """Of 0 to `change_count` changes, against none."""
        counts, indices = np.arange(self.change_count + 1), len(self.series.times) - 1
        log_ways = -np.log(indices + 1) - special.betaln(counts + 1, indices - counts + 1)
        return np.asarray(self._forward[1:, -1] - log_ways - self._forward[1, -1])

    @cached_property
    def best_changes(self) -> Array:
        """The index of the first period after each change, in the most probable partition."""
        best, starts = self._log_segments[0], []
        for _ in range(self.change_count):
            starts.append((totals := best[:, None] + self._log_segments).argmax(axis=0))
            best = totals.max(axis=0)
        ends = [len(best) - 1]
        for start in reversed(starts):
            ends.append(start[ends[-1]])
        return np.asarray(self.boundaries[ends[:0:-1]])

    @property
    def segment_of_period(self) -> Array:
        """The index of each period's segment in the best split."""
        return np.searchsorted(self.best_changes, np.arange(len(self.series.times)), "right")

    @cached_property
    def changes(self) -> list[Discrete]:
        """The first period after each change."""
        periods = self.series.periods[self.boundaries[1:-1]]
        logs = (self._forward + self._backward)[1:-1, 1:-1]
        return [Discrete(periods, weights) for weights in special.softmax(logs, axis=1)]

    @cached_property
    def rates(self) -> list[Marginal]:
        """The rate of each segment."""
        marginals: list[Marginal] = []
        for before, after in zip(self._forward[:-1], self._backward[1:], strict=True):
            weights = special.softmax(before[:, None] + self._log_segments + after)
            is_used = weights > NEGLIGIBLE_MASS
            marginals.append(
                Mixture(weights[is_used] / weights[is_used].sum(), self._rates.take(is_used))
            )
        return marginals
