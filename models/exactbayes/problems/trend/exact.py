"""The level and the slope, on a grid."""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Normal
from exactbayes.families.series import Series
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.support import Support


def compute_exact_posterior(
    series: Series, time: Array, rate_prior: Normal, slope_prior: Normal
) -> GridPosterior:
    """Return the log rate and its slope on a grid.

    Args:
        series: Counts by period.
        time: Of each period, centred.
        rate_prior: The normal on the log rate at time 0.
        slope_prior: The normal on the slope.
    """
    events, exposures = series.events, series.exposures

    def log_joint(log_rate: Array, slope: Array) -> Array:
        slopes, index = np.unique(slope, return_inverse=True)
        log_spans = special.logsumexp(slopes[:, None] * time, axis=1, b=exposures)[index]
        counts = events.sum() * log_rate + events @ time * slope - np.exp(log_rate + log_spans)
        return np.asarray(
            rate_prior.log_density(log_rate)
            + slope_prior.log_density(slope)
            + counts
            + series.rows.log_constant
        )

    start = [np.log(series.rows.pooled_rate), 0]
    return integrate_on_grid(log_joint, [start], len(time), log_rate=Support(), slope=Support())
