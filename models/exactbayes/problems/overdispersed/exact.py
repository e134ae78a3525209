"""The rate and the excess, on a grid."""

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Gamma, Normal, compute_lognormal_log_density
from exactbayes.inputs.counts import Counts
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.special import compute_log_rising_factorial
from exactbayes.numerics.support import Support


def compute_exact_posterior(rows: Counts, rate_prior: Gamma, excess_prior: Normal) -> GridPosterior:
    """Return the rate and the excess variance on a grid.

    Args:
        rows: Rows of events and exposures.
        rate_prior: The Gamma on the rate.
        excess_prior: The normal on the log of the excess.
    """

    def log_joint(rate: Array, excess: Array) -> Array:
        # A Poisson whose mean is a Gamma of this shape, with the excess as its scale.
        shape = rate * rows.exposures / excess
        terms = compute_log_rising_factorial(shape, rows.events) - (shape + rows.events) * np.log1p(
            excess
        )
        prior = rate_prior.log_density(rate) + compute_lognormal_log_density(
            excess, np.exp(excess_prior.mean), excess_prior.sd
        )
        return np.asarray(
            prior
            + rows.total_events * np.log(rate)
            + terms @ rows.repeats[:, None]
            + rows.log_constant
        )

    starts = [[rows.pooled_rate, excess] for excess in (0.1, 3, 1000)]
    return integrate_on_grid(log_joint, starts, len(rows), rate=Support(0), excess=Support(0))
