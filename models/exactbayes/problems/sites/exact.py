"""The posterior of the population's shape and rate, on a grid."""

from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array, Columns, apply_in_batches, build_cartesian_product
from exactbayes.exact.distributions import compute_lognormal_log_density
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_density
from exactbayes.numerics.special import compute_log_rising_factorial
from exactbayes.numerics.support import Support
from exactbayes.problems.sites.data import FrequencyTables, Hyperpriors, SiteTotals


def compute_log_prior(priors: Hyperpriors, a: Array, b: Array) -> Array:
    """Return the log density of the hyperpriors.

    Args:
        priors: On the population's shape and rate.
        a: Values of the population's shape, shape (n,).
        b: Values of its rate, shape (n,).
    """
    shape = (
        priors.shape.log_density(a)
        if priors.shape
        else compute_lognormal_log_density(a, 1, priors.shape_spread)
    )
    if priors.rate:
        return np.asarray(shape + priors.rate.log_density(b))
    return np.asarray(
        shape + compute_lognormal_log_density(b, a / priors.pooled_rate, priors.rate_spread)
    )


def compute_log_likelihood(frequency_tables: FrequencyTables, a: Array, b: Array) -> Array:
    """Return the log likelihood with the rates integrated out, less the terms in the data alone.

    Args:
        frequency_tables: Of the sites.
        a: Values of the population's shape, shape (n,).
        b: Values of its rate, shape (n,).
    """
    shrink = np.log1p(frequency_tables.exposures / b[:, None])
    return np.asarray(
        compute_log_rising_factorial(a[:, None], frequency_tables.counts)
        @ frequency_tables.sites_by_count
        + frequency_tables.events_by_exposure.sum() * np.log(a / b)
        - a * (shrink @ frequency_tables.sites_by_exposure)
        - shrink @ frequency_tables.events_by_exposure
    )


def compute_exact_posterior(sites: SiteTotals, priors: Hyperpriors) -> GridPosterior:
    """Return the population's shape and rate on a grid.

    Args:
        sites: Events and exposures by site.
        priors: On the population's shape and rate.
    """

    def log_joint(frequency_tables: FrequencyTables, points: Array) -> Array:
        def evaluate_batch(rows: Array) -> Array:
            return np.asarray(
                compute_log_prior(priors, *rows.T)
                + compute_log_likelihood(frequency_tables, *rows.T)
            )

        return apply_in_batches(
            evaluate_batch,
            points,
            len(frequency_tables.exposures) + len(frequency_tables.counts),
            in_threads=True,
        )

    def log_density_in_full(at: Columns) -> Array:
        """From every site, so that the density check also verifies the tallies."""
        exposures, index = np.unique(sites.exposures, return_inverse=True)
        by_exposure = np.bincount(index), np.bincount(index, sites.events)
        in_full = FrequencyTables(
            *np.unique(sites.events, return_counts=True), exposures, *by_exposure
        )
        return log_joint(in_full, np.column_stack([at["prior_shape"], at["prior_rate"]]))

    shapes, means = build_cartesian_product(10.0 ** np.arange(-2, 8, 2), np.array([1, 30])).T
    starts = np.column_stack([shapes, shapes / (means * priors.pooled_rate)])
    supports = {"prior_shape": Support(0), "prior_rate": Support(0)}
    grid = integrate_density(
        lambda points: log_joint(sites.frequency_tables, points), supports, starts
    )
    log_evidence = grid.lattice.log_normaliser + sites.rows.log_constant
    return replace(grid, log_density=log_density_in_full, log_evidence=log_evidence)
