"""Each site's rate: a mixture of Gammas over the population's posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.forecast import Forecast
from exactbayes.integration.grid.quadrature import GridPosterior

TESTED_SITE_COUNT = 64
TOLERANCE = 2e-6
SMALLEST_LOG = -700.0


@dataclass(frozen=True)
class Population:
    """Weighted values of the prior's shape and rate that stand for their posterior."""

    shapes: Array
    rates: Array
    weights: Array


@dataclass(frozen=True)
class SiteRates:
    """The posteriors of some sites' rates, as mixtures over the population."""

    population: Population
    events: Array
    exposures: Array

    @cached_property
    def components(self) -> Gamma:
        """Indexed by site and by the population's node."""
        return Gamma(
            self.population.shapes + self.events[:, None],
            self.population.rates + self.exposures[:, None],
        )

    def average(self, values: Array) -> Array:
        """Return each site's mean over the population.

        Args:
            values: Shape (sites, nodes).
        """
        return np.asarray(values @ self.population.weights)

    @cached_property
    def mean(self) -> Array:
        """Of each site's rate."""
        return self.average(self.components.mean)

    @cached_property
    def sd(self) -> Array:
        """Of each site's rate."""
        return np.asarray(np.sqrt(self.average(self._sds)))

    @property
    def _sds(self) -> Array:
        return np.asarray(self.components.sd**2 + (self.components.mean - self.mean[:, None]) ** 2)

    @property
    def moment_matched(self) -> Gamma:
        """One Gamma for each site, with the same mean and sd."""
        return Gamma((self.mean / self.sd) ** 2, self.mean / self.sd**2)

    @property
    def site_weights(self) -> Array:
        """The weight of a site's own data, shape (sites, nodes)."""
        return np.asarray(self.exposures[:, None] / self.components.rate)

    @property
    def above_average(self) -> Array:
        """The probability that a rate exceeds the population's mean, by site and node."""
        average = self.population.shapes / self.population.rates
        return np.asarray(
            1 - special.gammainc(self.components.shape, self.components.rate * average)
        )

    def quantile(self, level: float) -> Array:
        """Return each site's quantile, by Newton's method in logs. Under 1e-304 counts as 0.

        Args:
            level: A probability.
        """
        low, high = np.full(len(self.mean), SMALLEST_LOG), np.log(self.mean / (1 - level))
        logs = np.log(self.moment_matched.quantile(level) + 1e-300).clip(low, high)
        shape, rate = self.components.shape, self.components.rate
        log_gamma, rows = np.asarray(special.gammaln(shape)), np.arange(len(logs))
        while len(rows):
            at = logs[rows]
            scaled = rate[rows] * np.exp(at)[:, None]
            excess = self.average(special.gammainc(shape[rows], scaled)) - level
            low[rows[excess < 0]], high[rows[excess >= 0]] = at[excess < 0], at[excess >= 0]
            with np.errstate(all="ignore"):
                slope = self.average(
                    np.exp(shape[rows] * np.log(scaled) - scaled - log_gamma[rows])
                )
                newton = at - excess / slope
            inside = (newton >= low[rows]) & (newton <= high[rows])
            logs[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
            close = inside & (np.abs(excess) < 1e-3 * min(level, 1 - level))
            rows = rows[~close & (high[rows] - low[rows] > 1e-10)]
        return np.where(logs > SMALLEST_LOG + 1e-6, np.exp(logs), 0.0)

    def forecast(self, exposures: Array | float) -> Forecast:
        """Return each site's future count.

        Args:
            exposures: To forecast, for each site or for all.
        """
        scale = np.reshape(exposures, (-1, 1)) / self.components.rate
        return Forecast(self.components.shape, scale, self.population.weights)

    def compute_node_statistics(self) -> Array:
        """What the site table averages over the nodes, each on a scale of about one."""
        rough = (self.moment_matched.quantile(level)[:, None] for level in (0.025, 0.3, 0.975))
        return np.vstack(
            [
                (self.components.mean - self.mean[:, None]) / self.sd[:, None],
                self._sds / self.sd[:, None] ** 2,
                self.site_weights,
                self.above_average,
                *(10 * self.components.cdf(x) for x in rough),
            ]
        )


def build_population(grid: GridPosterior, events: Array, exposures: Array) -> Population:
    """Return as few of the grid's cells, reweighted, as give the same results as all.

    The test is made on sites that span the counts, the exposures and the raw rates.

    Args:
        grid: The posterior on its grid.
        events: By site.
        exposures: By site.
    """
    # Every second node is enough: that is how the grid was judged to have converged.
    points, mass = grid.lattice.select_nodes(stride=2)
    shapes, rates = points.T
    ranks = np.linspace(0, len(events) - 1, TESTED_SITE_COUNT // 4).round().astype(int)
    keys = events, exposures, (events + 0.5) / (exposures + 1e-300), -events / (exposures + 1e-300)
    probes = np.unique([np.argsort(key)[ranks] for key in keys])
    figures = SiteRates(
        Population(shapes, rates, mass), events[probes], exposures[probes]
    ).compute_node_statistics()
    figures -= (figures @ mass)[:, None]
    strengths, directions = np.linalg.eigh((figures * mass) @ figures.T)
    patterns = (directions.T @ figures)[::-1] / np.sqrt(strengths[::-1, None].clip(1e-14))
    for count in 3, 5, 8, 12, 20, 32, 50, 80, 128:
        # The solution of a non-negative least-squares problem has few non-zero terms.
        matrix = np.vstack([np.ones(len(mass)), patterns[:count]]) * np.sqrt(mass)
        weights = optimize.nnls(matrix, np.eye(len(matrix))[0], maxiter=10**5)[0] * np.sqrt(mass)
        weights /= weights.sum()
        if np.abs(figures @ weights).max() < TOLERANCE:
            return Population(*(x[weights > 0] for x in (shapes, rates, weights)))
    return Population(shapes, rates, mass)
