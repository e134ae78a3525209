"""The models that compete with two normals of one sd: two sds, three normals, or one skewed law."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, apply_in_batches
from exactbayes.exact.distributions import Normal
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.transformed import Transformed
from exactbayes.families.skew import compute_skewed_log_likelihood
from exactbayes.numerics.modes import find_modes
from exactbayes.numerics.sample import Sample
from exactbayes.numerics.support import Support

type ModelName = Literal["two", "unequal", "three", "skewed"]

# What each log likelihood must gain to be chosen. Empirical: the `headlines` calibration suite.
PENALTIES: dict[ModelName, float] = {"two": 0.0, "unequal": 2.7, "three": 5.5, "skewed": -2.0}
EM_ITERATIONS = 80
MIN_SD_RATIO = 0.1  # of a component's sd to the pooled one, which bounds the likelihood
TWO_STARTS = [[0.25, 0.75], [0.02, 0.6], [0.4, 0.98], [0.1, 0.9]]  # quantiles of the means
THREE_STARTS = [[0.17, 0.5, 0.83], [0.03, 0.3, 0.75], [0.25, 0.7, 0.97], [0.03, 0.5, 0.97]]


@dataclass(frozen=True)
class NormalsFit:
    """A maximum likelihood fit of a mixture of normals."""

    log_likelihood: float
    weights: Array
    means: Array
    sds: Array

    @property
    def distribution(self) -> Mixture:
        """That of a value under it."""
        return Mixture(self.weights, Normal(self.means, self.sds))


def fit_normals(sample: Sample, starts: list[list[float]], has_one_sd: bool = True) -> NormalsFit:
    """Return the best maximum-likelihood fit that EM reaches from means at the `starts`.

    Args:
        sample: Distinct values and their frequencies.
        starts: The quantile level of each mean, for each start.
        has_one_sd: Whether the components share it.
    """
    means = sample.compute_quantiles(starts)[..., None]
    component_count, x = means.shape[1], sample.values
    weights = np.full_like(means, 1 / component_count)
    variances = np.full_like(means, (sample.sd / component_count) ** 2)
    rounding = np.diff(x).min() ** 2 / 4
    for _ in range(EM_ITERATIONS):
        terms = np.log(weights / np.sqrt(2 * np.pi * variances)) - (x - means) ** 2 / (
            2 * variances
        )
        largest = terms.max(axis=1, keepdims=True)
        totals = (densities := np.exp(terms - largest)).sum(axis=1, keepdims=True)
        shares = sample.frequencies * densities / totals + 1e-300
        weights = (sizes := shares.sum(axis=2, keepdims=True)) / sample.size
        means = shares @ x[:, None] / sizes
        variances = (shares * (x - means) ** 2).sum(axis=2, keepdims=True) / sizes
        pooled = np.maximum((weights * variances).sum(axis=1, keepdims=True), rounding)
        variances = (
            pooled + 0 * means
            if has_one_sd
            else np.maximum(variances, MIN_SD_RATIO**2 * pooled + rounding)
        )
    log_likelihoods = (largest + np.log(totals))[:, 0] @ sample.frequencies
    order = np.argsort(means[best := log_likelihoods.argmax(), :, 0])
    return NormalsFit(
        log_likelihoods[best], *(v[best, order, 0] for v in (weights, means, np.sqrt(variances)))
    )


def choose_model(sample: Sample) -> tuple[ModelName, NormalsFit]:
    """Return the best model by penalised likelihood, and the best fit of two normals.

    Args:
        sample: Distinct values and their frequencies.
    """
    two, unequal = (fit_normals(sample, TWO_STARTS, has_one_sd) for has_one_sd in (True, False))
    log_likelihoods: dict[ModelName, float] = {
        "two": two.log_likelihood,
        "unequal": unequal.log_likelihood,
        "three": fit_normals(sample, THREE_STARTS).log_likelihood,
        "skewed": compute_skewed_log_likelihood(sample),
    }
    best = max(PENALTIES, key=lambda name: log_likelihoods[name] - PENALTIES[name])
    return best, unequal if best == "unequal" else two


def approximate_unequal_sds(sample: Sample, fit: NormalsFit) -> dict[str, Marginal]:
    """Return the Laplace approximation for two normals with their own sds; {} if it has no mode.

    Args:
        sample: Distinct values and their frequencies.
        fit: Where the search for the mode starts.
    """
    supports = {"weight": Support(0, 1), "mu[0]": Support(), "mu[1]": Support()}
    supports |= {"sigma[0]": Support(0), "sigma[1]": Support(0)}

    def log_density(points: Array) -> Array:
        log_weights = special.log_expit(points[:, :1] * [1, -1])[..., None]
        normals = Normal(points[:, 1:3, None], np.exp(points[:, 3:, None]))
        terms = np.logaddexp.reduce(log_weights + normals.log_density(sample.values), axis=1)
        return np.asarray(terms @ sample.frequencies + log_weights.sum(axis=(1, 2)))

    start = np.array([[special.logit(fit.weights[0]), *fit.means, *np.log(fit.sds)]])
    modes = find_modes(
        lambda points: apply_in_batches(log_density, points, 8 * len(sample.values)), start
    )
    return {
        name: Transformed(
            Normal(mode.position[k], np.linalg.norm(mode.covariance_factor[k])), support
        )
        for mode in modes
        for k, (name, support) in enumerate(supports.items())
    }
