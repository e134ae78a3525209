"""The posterior is a Dirichlet. The sum of two shares and their split are independent Betas."""

from typing import cast

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.common.labels import label_elements
from exactbayes.exact.combining import add_derived_marginals, build_compound_mixture
from exactbayes.exact.distributions import AffineDistribution, Beta
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior


def compute_exact_posterior(answers: list[str], counts: Array, prior: float) -> ExactPosterior:
    """Return the Dirichlet posterior of the shares, and the lead.

    Args:
        answers: Of the answers, the two leading ones first.
        counts: The events in each row.
        prior: The Dirichlet's concentration for each.
    """
    names, weights = label_elements("share", {"answer": answers}), counts + prior
    split, other_values = Beta(weights[0], weights[1]), weights[2:].sum()
    lead, error = cast(Marginal, AffineDistribution(split, -1, 2)), 0.0
    if other_values:
        lead, error = build_compound_mixture(
            Beta(weights[:2].sum(), other_values),
            lambda both: AffineDistribution(split, -both, 2 * both),
        )

    def log_normaliser(x: Array) -> float:
        return float(special.gammaln(x).sum() - special.gammaln(x.sum()))

    log_coefficient = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
    shares = ExactPosterior(
        marginals={
            name: Beta(w, weights.sum() - w) for name, w in zip(names, weights, strict=True)
        },
        sample=lambda count, rng: dict(zip(names, rng.dirichlet(weights, count).T, strict=True)),
        log_density=lambda at: (
            np.log(np.column_stack([at[name] for name in names])) @ (weights - 1)
        ),
        log_evidence=log_coefficient
        + log_normaliser(weights)
        - log_normaliser(np.full(len(counts), prior)),
    )
    return add_derived_marginals(
        shares, {"lead": lead}, lambda at: {"lead": at[names[0]] - at[names[1]]}, error
    )
