"""Each chance is conjugate. Given the first, the difference and the ratio are stretched Betas."""

from dataclasses import replace

import numpy as np
from scipy import special

from exactbayes.common.arrays import Columns
from exactbayes.common.labels import label_elements
from exactbayes.exact.combining import add_derived_marginals, build_compound_mixture
from exactbayes.exact.distributions import AffineDistribution, Beta, GammaRatio
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.families.trials import Trials


def compute_exact_posterior(groups: Trials, prior: Beta) -> ExactPosterior:
    """Return each group's Beta posterior, and for two their difference and ratio.

    Args:
        groups: Successes and trials by group.
        prior: The Beta on each probability.
    """
    names = label_elements("p", {"group": groups.names})
    p = Beta(prior.a + groups.successes, prior.b + groups.failures)
    log_evidence = groups.log_constant + np.sum(
        special.betaln(p.a, p.b) - special.betaln(prior.a, prior.b)
    )
    posterior = replace(
        build_independent_posterior({name: p.take(k) for k, name in enumerate(names)}),
        log_evidence=log_evidence,
    )
    if len(names) != 2:
        return posterior
    first, second = p.take(0), p.take(1)
    difference, error = build_compound_mixture(first, lambda x: AffineDistribution(second, -x, 1))
    ratio, other = build_compound_mixture(
        first, lambda x: AffineDistribution(second, 0, 1 / x, (0, np.inf))
    )
    # The moments of 1 / first have closed forms, which say when they do not exist.
    inverse = AffineDistribution(GammaRatio(first.b, first.a, 1), 1, 1)
    mean = second.mean * inverse.mean
    sd = np.sqrt(
        (second.sd * inverse.sd) ** 2
        + (second.sd * inverse.mean) ** 2
        + (second.mean * inverse.sd) ** 2
    )

    def compute_derived(at: Columns) -> Columns:
        return {"difference": at[names[1]] - at[names[0]], "ratio": at[names[1]] / at[names[0]]}

    return add_derived_marginals(
        posterior,
        {"difference": difference, "ratio": replace(ratio, moments=(mean, sd))},
        compute_derived,
        max(error, other),
    )
