"""Each rate is conjugate, and the ratio of two Gammas is a scaled beta prime."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Columns
from exactbayes.exact.combining import add_derived_marginals, build_compound_mixture
from exactbayes.exact.distributions import Gamma, GammaRatio
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.inputs.counts import Counts

NAMES = "rate_before", "rate_after", "comparison_before", "comparison_after"


def compute_exact_posterior(priors: Sequence[Gamma], parts: Sequence[Counts]) -> ExactPosterior:
    """Return the rates and their ratio.

    Args:
        priors: Before and after, and then the same for any comparison series.
        parts: The counts, in the same order.
    """
    rates = [
        p.add_counts(rows.total_events, rows.total_exposure)
        for p, rows in zip(priors, parts, strict=True)
    ]
    treated_ratio, error = GammaRatio.from_gammas(rates[1], rates[0]), 0.0
    ratio: Marginal = treated_ratio
    if len(rates) > 2:
        ratio, error = build_compound_mixture(
            GammaRatio.from_gammas(rates[2], rates[3]),
            lambda x: replace(treated_ratio, scale=treated_ratio.scale * x),
        )

    def compute_ratio(at: Columns) -> Columns:
        ratios = [at[after] / at[before] for before, after in (NAMES[:2], NAMES[2:]) if after in at]
        return {"ratio": np.divide.reduce(ratios)}

    posterior = add_derived_marginals(
        build_independent_posterior(dict(zip(NAMES, rates, strict=False))),
        {"ratio": ratio},
        compute_ratio,
        error,
    )
    terms = (
        rows.log_constant + r.log_normaliser - p.log_normaliser
        for rows, r, p in zip(parts, rates, priors, strict=True)
    )
    return replace(posterior, log_evidence=float(sum(terms)))
