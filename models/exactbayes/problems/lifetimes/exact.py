"""The shape and the scale, on a grid."""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import compute_lognormal_log_density
from exactbayes.integration.grid.derived import add_derived_quantities
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.support import Support
from exactbayes.problems.lifetimes.units import Units


def compute_exact_posterior(units: Units, shape_prior: Array, scale_prior: Array) -> GridPosterior:
    """Return the Weibull shape and scale on a grid, and the B10 life.

    Args:
        units: Times, and whether each ended in a failure.
        shape_prior: The median of the shape, and the sd of its log.
        scale_prior: The same for the scale.
    """
    times, failed, repeats = units.life_table
    distinct = np.log(times)
    failures, log_time_sum = failed.sum(), failed @ distinct

    def log_joint(shape: Array, scale: Array) -> Array:
        # Each failure adds its log hazard, and each unit takes away its cumulative hazard.
        shapes, index = np.unique(shape, return_inverse=True)
        log_sums = special.logsumexp(shapes[:, None] * distinct, axis=1, b=repeats)[index]
        hazards = failures * (np.log(shape) - shape * np.log(scale)) + (shape - 1) * log_time_sum
        priors = compute_lognormal_log_density(shape, *shape_prior) + compute_lognormal_log_density(
            scale, *scale_prior
        )
        return np.asarray(priors + hazards - np.exp(log_sums - shape * np.log(scale)))

    starts = [[1, repeats @ times / max(failures, 1)], [3, times.max()]]
    grid = integrate_on_grid(log_joint, starts, len(distinct), shape=Support(0), scale=Support(0))
    return add_derived_quantities(
        grid, lambda at: {"b10": at["scale"] * np.log(1 / 0.9) ** (1 / at["shape"])}
    )
