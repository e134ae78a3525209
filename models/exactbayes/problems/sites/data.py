"""Counts added up by site, and the priors on the population of sites."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.exact.distributions import Gamma
from exactbayes.inputs.counts import Counts
from exactbayes.numerics.condense import condense_values

MAX_SITES = 5_000_000


@dataclass(frozen=True)
class Hyperpriors:
    """A prior left as None is the default, a log-normal."""

    shape: Gamma | None
    rate: Gamma | None
    pooled_rate: float
    shape_spread = 2.5
    rate_spread = 2.0

    def format_lines(self) -> list[str]:
        """Return a line for each prior."""
        shape = self.shape or f"LogNormal(0, {self.shape_spread})"
        rate = (
            self.rate
            or f"LogNormal(log(prior_shape / {self.pooled_rate:.4g}), {self.rate_spread:g})"
        )
        return [f"prior_shape ~ {shape}", f"prior_rate ~ {rate}"]


@dataclass(frozen=True)
class FrequencyTables:
    """The sites' likelihood is a sum over their counts plus a sum over their exposures.

    So a few hundred weighted values of each stand for any number of sites.
    """

    counts: Array
    sites_by_count: Array
    exposures: Array
    sites_by_exposure: Array
    events_by_exposure: Array


@dataclass(frozen=True)
class SiteTotals:
    """The rows, and each site's events and exposure."""

    rows: Counts
    site_of_row: Array
    names: Array
    events: Array
    exposures: Array

    def deflate_counts(self, inflation: float) -> "SiteTotals":
        """Return Poisson totals that are as informative as these overdispersed ones.

        Args:
            inflation: The variance over that of the model, from 1 up.
        """
        return replace(self, events=self.events / inflation, exposures=self.exposures / inflation)

    @cached_property
    def frequency_tables(self) -> FrequencyTables:
        """The sums that the likelihood needs, condensed."""

        def condense_logs(values: Array, weights: Array | None = None) -> tuple[Array, Array]:
            nodes, totals = condense_values(np.log(values), np.arange(-300, 300), weights)
            return np.exp(nodes), totals

        exposed = self.exposures > 0
        return FrequencyTables(
            *condense_logs(self.events[self.events > 0]),
            *condense_logs(self.exposures[exposed]),
            condense_logs(self.exposures[exposed], self.events[exposed])[1],
        )


def sum_by_site(rows: Counts) -> SiteTotals:
    """Return the totals, in the order in which the sites first appear.

    Args:
        rows: Rows of events and exposures.

    Raises:
        InputError: The sites are too few or too many.
    """
    if rows.labels is None:
        site_of_row = np.arange(len(rows.events))
        names = np.arange(1, len(rows) + 1) if rows.periods.dtype.kind != "i" else rows.periods
        names = names.astype(str)
    else:
        site_of_row, names = map(np.asarray, rows.labels.factorize())
    if len(names) > MAX_SITES:
        raise InputError(f"{len(names):,} sites are more than the limit of {MAX_SITES:,}")
    events, exposures = (
        np.bincount(site_of_row, rows.repeats * x) for x in (rows.events, rows.exposures)
    )
    if np.count_nonzero(exposures) < 2:
        raise InputError(
            "learning a prior takes at least two sites with exposure; for one, use `accidents`"
        )
    return SiteTotals(rows, site_of_row, names, events, exposures)


def expand_to_sites(rows: Counts) -> Counts:
    """Return a row for each site of a frequency table.

    Args:
        rows: Rows of events and exposures.

    Raises:
        InputError: The sites are too few or too many.
    """
    if (total := rows.repeats.sum()) > MAX_SITES:
        raise InputError(f"{total:,.0f} sites are more than the limit of {MAX_SITES:,}")
    return rows.expand_rows()
