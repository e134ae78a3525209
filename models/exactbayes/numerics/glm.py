"""Maximum likelihood for Poisson and binomial regressions, for fit checks."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array

MAX_ITERATIONS = 50
MAX_STEP = 3.0  # in a linear predictor
RIDGE = 1e-6  # a precision that keeps separated data finite


@dataclass(frozen=True)
class GlmFit:
    """Coefficients with their asymptotic covariance, and the fit of each row."""

    coefficients: Array
    covariance: Array
    means: Array
    variances: Array
    deviance: float


def fit_glm(x: Array, events: Array, sizes: Array, is_binomial: bool = False) -> GlmFit:
    """Fit by iteratively reweighted least squares (McCullagh and Nelder 1989).

    Args:
        x: Predictors of about unit scale, shape (n, k). The first column is all ones.
        events: Counts or successes, shape (n,).
        sizes: Exposures or trials, shape (n,).
        is_binomial: Whether the link is the logit, and not the log.

    Returns:
        The coefficients, their covariance, and the fitted means.
    """
    coefficients, rate = np.zeros(x.shape[1]), (events.sum() + 0.5) / (sizes.sum() + is_binomial)
    coefficients[0] = special.logit(rate) if is_binomial else np.log(rate)
    for _ in range(MAX_ITERATIONS):
        rates = (special.expit if is_binomial else np.exp)(x @ coefficients)
        means = sizes * rates
        variances = means * (1 - rates * is_binomial)
        covariance = np.linalg.inv((x.T * variances) @ x + RIDGE * np.eye(x.shape[1]))
        step = covariance @ x.T @ (events - means)
        if (length := np.abs(x @ step).max()) < 1e-8:
            break
        coefficients += step * min(1, MAX_STEP / length)
    divergences = special.kl_div(events, means)
    if is_binomial:
        divergences += special.kl_div(sizes - events, np.maximum(sizes - means, 1e-300))
    return GlmFit(coefficients, covariance, means, variances, 2 * float(divergences.sum()))
