"""Linear regression. The first column of `x` is all ones."""

import pymc as pm

from exactbayes.common.arrays import Array
from exactbayes.families.linear_priors import add_coefficient_prior, add_sigma_prior


def build_model(
    names: list[str],
    x: Array,
    y: Array,
    means: Array | None,
    sds: Array | None,
    sigma_median: float | None,
) -> pm.Model:
    """Return the linear regression with normal errors.

    Args:
        names: Of the coefficients.
        x: Predictors, shape (n, k).
        y: The response, shape (n,).
        means: Of normal priors; None for flat ones.
        sds: Of those priors.
        sigma_median: Of a log-normal prior on sigma; None for one that is flat in its log.
    """
    with pm.Model(coords={"term": names}) as model:
        beta = add_coefficient_prior("beta", means, sds, dims="term")  # flat, or normal
        sigma = add_sigma_prior(sigma_median)  # flat in its log, or log-normal
        pm.Normal("y", x @ beta, sigma, observed=y)
    return model
