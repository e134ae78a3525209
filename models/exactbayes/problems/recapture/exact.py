"""Given the size, p is conjugate; so sum over the size."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, normalise_log_weights
from exactbayes.exact.combining import build_compound_mixture
from exactbayes.exact.distributions import Beta
from exactbayes.exact.marginals import Binned, Discrete, Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.integration.grid.mixing import add_conditional_parameters

MAX_COMPONENTS = 4_000
MAX_BINS = 100_000
NEGLIGIBLE_LOG_DENSITY = 40.0  # below the mode


def compute_log_partitions(size: Array, first: float, second: float, both: float) -> Array:
    """Return the log multinomial coefficient of seen twice, once in each survey, and never.

    Args:
        size: Of the population.
        first: The number seen in the first survey.
        second: The number in the second.
        both: The number in both.
    """
    seen = special.gammaln([both + 1, first - both + 1, second - both + 1]).sum()
    return np.asarray(
        special.gammaln(size + 1) - special.gammaln(size - first - second + both + 1) - seen
    )


def sum_over_sizes(
    log_joint: Callable[[Array], Array], smallest: float, largest: float
) -> tuple[Discrete | Binned, Array, float]:
    """Return the marginal of the size, the centre of each of its bins, and the log evidence.

    Args:
        log_joint: Maps sizes to their log joint probabilities.
        smallest: The lower end of the uniform prior on the size.
        largest: Its upper end.
    """
    if largest - smallest < MAX_BINS:
        sizes = np.arange(smallest, largest + 1)
        weights, log_evidence = normalise_log_weights(log_joint(sizes))
        return Discrete(sizes, weights, (smallest, largest)), sizes, log_evidence
    # The bins cover the whole range coarsely, and the part that holds the mass finely.
    coarse = smallest - 1 + np.geomspace(1, largest - smallest + 2, MAX_BINS // 10).round()
    logs = log_joint(coarse.clip(None, largest))
    first, last = np.flatnonzero(logs > logs.max() - NEGLIGIBLE_LOG_DENSITY)[[0, -1]]
    fine = np.geomspace(coarse[max(first - 1, 0)], coarse[min(last + 1, len(coarse) - 1)], MAX_BINS)
    edges = np.union1d(coarse, fine.round())
    sizes = (edges[1:] + edges[:-1] - 1) / 2
    weights, log_evidence = normalise_log_weights(log_joint(sizes) + np.log(np.diff(edges)))
    return Binned(edges, weights, (smallest, largest)), sizes, log_evidence


def compute_unequal_marginals(
    first: float, second: float, both: float, smallest: float, largest: float
) -> dict[str, Marginal]:
    """Return the size and each survey's p, where the two have their own uniform priors.

    Args:
        first: The number seen in the first survey.
        second: The number in the second.
        both: The number in both.
        smallest: The lower end of the uniform prior on the size.
        largest: Its upper end.
    """

    def log_joint(size: Array) -> Array:
        surveys = sum(special.betaln(1 + seen, 1 + size - seen) for seen in (first, second))
        return np.asarray(compute_log_partitions(size, first, second, both) + surveys)

    size = sum_over_sizes(log_joint, smallest, largest)[0]
    return {"size": size} | {
        name: build_compound_mixture(size, partial(_update_beta, seen))[0]
        for name, seen in (("p_first", first), ("p_second", second))
    }


def _update_beta(seen: float, size: Array) -> Beta:
    return Beta(1 + seen + 0 * size, 1 + size - seen)


def compute_exact_posterior(
    first: float, second: float, both: float, smallest: float, largest: float
) -> ExactPosterior:
    """Return the size and the probability of being seen.

    Args:
        first: The number seen in the first survey.
        second: The number in the second.
        both: The number in both.
        smallest: The lower end of the uniform prior on the size.
        largest: Its upper end.
    """

    def compute_conditional_p(size: Array) -> Beta:
        return _update_beta(first + second, 2 * size)

    def log_joint(size: Array) -> Array:
        value = compute_log_partitions(size, first, second, both) - np.log(largest - smallest + 1)
        value += special.betaln(compute_conditional_p(size).a, compute_conditional_p(size).b)
        return np.where((smallest <= size) & (size <= largest), value, -np.inf)

    marginal, sizes, log_evidence = sum_over_sizes(log_joint, smallest, largest)
    top, weights = build_independent_posterior({"size": marginal}), marginal.probabilities
    # Neighbouring sizes give nearly the same Beta, so very many are merged at their mean.
    cells = np.unique(
        np.floor(weights.cumsum() * MAX_COMPONENTS) + np.floor(np.log(sizes) * 100),
        return_inverse=True,
    )[1]
    mass, selected = (total := np.bincount(cells, weights)), total > 1e-14
    merged = compute_conditional_p(np.bincount(cells, weights * sizes)[selected] / mass[selected])
    mean = weights @ compute_conditional_p(sizes).mean
    moments = (
        mean,
        np.sqrt(
            weights
            @ (
                compute_conditional_p(sizes).sd ** 2
                + (compute_conditional_p(sizes).mean - mean) ** 2
            )
        ),
    )
    top = replace(top, log_density=lambda at: log_joint(at["size"]), log_evidence=log_evidence)
    error = Mixture.cdf_error + (1 / MAX_COMPONENTS / 2 if cells[-1] + 1 < len(sizes) else 0)
    return replace(
        add_conditional_parameters(
            top, {"p": Mixture(mass[selected], merged, moments)}, compute_conditional_p
        ),
        cdf_error=error,
    )
