"""A function of two independent parameters, such as their difference or their ratio."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.distributions import Family
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior

TOLERANCE = 2e-5
PROBABILITIES = np.array([0.002, 0.03, 0.2, 0.41, 0.5, 0.7, 0.9, 0.99])


def build_compound_mixture(
    first: Marginal, given: Callable[[Array], Family]
) -> tuple[Mixture, float]:
    """Return the mixture of `given(x)` over x from `first`, and its CDF's error.

    Args:
        first: The distribution of x.
        given: Maps values of x to a batch of distributions.
    """

    def build_mixture(count: int) -> Mixture:
        scores = np.linspace(-7.5, 7.5, count)
        return Mixture(
            special.softmax(-(scores**2) / 2), given(first.quantile(special.ndtr(scores)))
        )

    values = np.ravel(
        [given(first.quantile(level)).quantile(PROBABILITIES) for level in (0.1, 0.5, 0.9)]
    )
    fine = build_mixture(31)
    while True:
        coarse, fine = fine, build_mixture(2 * len(fine.weights))
        error = float(
            np.abs(coarse.compute_summed_cdf(values) - fine.compute_summed_cdf(values)).max()
        )
        if error < TOLERANCE or len(fine.weights) > 5_000:
            return fine, error + Mixture.cdf_error


def add_derived_marginals(
    posterior: ExactPosterior,
    marginals: Mapping[str, Marginal],
    function: Callable[[Columns], Columns],
    cdf_error: float = 0.0,
) -> ExactPosterior:
    """Return the posterior with further quantities, whose marginals are known.

    Args:
        posterior: The posterior.
        marginals: By parameter.
        function: Computes them from the parameters.
        cdf_error: Of their marginals.
    """

    def sample(count: int, rng: np.random.Generator) -> Columns:
        assert posterior.sample
        points = posterior.sample(count, rng)
        return {**points, **function(points)}

    return replace(
        posterior,
        marginals={**posterior.marginals, **marginals},
        sample=sample,
        derived=frozenset(marginals),
        cdf_error=max(posterior.cdf_error, cdf_error),
    )
