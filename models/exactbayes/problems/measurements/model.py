"""Repeated measurements of one quantity."""

import pymc as pm

from exactbayes.common.arrays import Array
from exactbayes.families.linear_priors import add_coefficient_prior, add_sigma_prior


def build_model(
    values: Array,
    nu: float | None,
    mu_mean: float | None,
    mu_sd: float | None,
    sigma_median: float | None,
) -> pm.Model:
    """Return the model of repeated measurements.

    Args:
        values: The measurements.
        nu: The degrees of freedom of Student-t errors; None for normal ones.
        mu_mean: Of a normal prior on mu; None for a flat one.
        mu_sd: Of that prior.
        sigma_median: Of a log-normal prior on sigma; None for one that is flat in its log.
    """
    with pm.Model() as model:
        mu = add_coefficient_prior("mu", mu_mean, mu_sd)  # flat, or normal
        sigma = add_sigma_prior(sigma_median)  # flat in its log, or log-normal
        if nu is None:
            pm.Normal("value", mu, sigma, observed=values)
        else:
            pm.StudentT("value", nu=nu, mu=mu, sigma=sigma, observed=values)
    return model
