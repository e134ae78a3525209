"""The conjugate update: Gamma(a, b) becomes Gamma(a + events, b + exposure)."""

from exactbayes.exact.distributions import Gamma
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.inputs.counts import Counts


def compute_exact_posterior(prior: Gamma, counts: Counts) -> ExactPosterior:
    """Return the conjugate Gamma posterior of the rate.

    Args:
        prior: On the rate.
        counts: Rows of events and exposures.
    """
    rate = prior.add_counts(counts.total_events, counts.total_exposure)
    return ExactPosterior(
        marginals={"rate": rate},
        log_density=lambda at: rate.log_density(at["rate"]),
        log_evidence=float(counts.log_constant + rate.log_normaliser - prior.log_normaliser),
    )
