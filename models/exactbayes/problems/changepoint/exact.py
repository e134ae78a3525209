"""Given the change, both rates are conjugate; so sum over the change."""

from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array, normalise_log_weights
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.marginals import Discrete
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.families.series import Series
from exactbayes.integration.grid.mixing import mix_conditionals


def compute_conditional_rates(series: Series, prior: Gamma) -> Gamma:
    """Return the posterior of each rate, in a column, for each possible change, in a row.

    Args:
        series: Counts by period.
        prior: On the rate.
    """

    def split(x: Array) -> Array:
        return np.column_stack([x.cumsum()[:-1], x[::-1].cumsum()[-2::-1]])

    return prior.add_counts(split(series.events), split(series.exposures))


def compute_exact_posterior(series: Series, prior: Gamma) -> ExactPosterior:
    """Return the change and both rates, by a sum over the possible changes.

    Args:
        series: Counts by period.
        prior: On the rate.
    """
    changes, rates = series.periods[1:], compute_conditional_rates(series, prior)
    log_weights = (rates.log_normaliser - prior.log_normaliser).sum(axis=1) - np.log(len(changes))
    weights, log_total = normalise_log_weights(log_weights)

    def find_row(change: Array) -> Array:
        return np.searchsorted(changes[:-1], change.ravel())

    top = replace(
        build_independent_posterior(
            {"change": Discrete(changes, weights, (changes[0], changes[-1]))}
        ),
        log_density=lambda at: np.where(
            np.isin(at["change"], changes), log_weights[find_row(at["change"])], -np.inf
        ),
        log_evidence=log_total + series.rows.log_constant,
    )
    return mix_conditionals(
        top, ["rate_before", "rate_after"], lambda change: rates.take(find_row(change))
    )
