"""The usual shortcuts. Each says whether it would raise an alarm on a result's draws."""

import math

import numpy as np
from scipy import special

LEVEL = 0.01  # for all parameters together


def compute_cdf_error(draws, marginal):
    """The largest distance between the ECDF and the exact CDF."""
    values, counts = np.unique(draws, return_counts=True)
    upto, exact = counts.cumsum() / draws.size, marginal.cdf(values)
    exact_below = exact - marginal.density(values) if marginal.discrete else exact
    return max(np.abs(upto - exact).max(), np.abs(upto - counts / draws.size - exact_below).max())


def fails_diagnostics(result):
    return any(e.r_hat > 1.01 or e.ess_bulk < 400 for e in result.comparison.estimates.values())


def fails_ks_test(result, per_chain=None):
    def p_value(name, draws):
        kept = draws[:, :: math.ceil(draws.shape[1] / per_chain)] if per_chain else draws
        return special.kolmogorov(
            compute_cdf_error(kept, result.exact.marginal(name)) * np.sqrt(kept.size)
        )

    return min(p_value(*item) for item in result.draws.items()) < LEVEL / len(result.draws)


def fails_z_tests(result):
    estimates = result.comparison.estimates
    limit = -special.ndtri(LEVEL / 2 / len(estimates))
    return any(
        abs(e.mean - result.exact.marginal(n).mean) > limit * e.mcse_mean
        for n, e in estimates.items()
    )


BASELINES = {
    "R-hat, ESS": fails_diagnostics,
    "KS": fails_ks_test,
    "thinned KS": lambda result: fails_ks_test(result, per_chain=200),
    "MCSE z": fails_z_tests,
}
