"""Four parameters: by Gauss-Hermite rules around one round mode, or else by importance sampling."""

from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array, apply_in_batches
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.distributions import Normal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.hermite import integrate_around_mode
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.numerics.modes import Mode, find_modes
from exactbayes.numerics.sample import Sample
from exactbayes.numerics.support import Support

SUPPORTS = {"weight": Support(0, 1), "mu[0]": Support(), "mu[1]": Support(), "sigma": Support(0)}
MAX_START_ROWS = 100_000


def compute_exact_posterior(
    values: Array, repeats: Array, prior: Normal, ordered: bool
) -> ExactPosterior:
    """Return the weight, the means and sigma.

    Args:
        values: The data.
        repeats: How many rows each stands for.
        prior: On each mean.
        ordered: Whether the first mean is the lower.

    Raises:
        IntegrationError: The error cannot be bounded.
    """

    def evaluate_batch(points: Array) -> Array:
        weight, low, high, sigma = points.T[..., None]
        first, second = (-(((values - mu) / sigma) ** 2) / 2 for mu in (low, high))
        top = np.maximum(first, second)
        terms = top + np.log(weight * np.exp(first - top) + (1 - weight) * np.exp(second - top))
        data = terms @ repeats - repeats.sum() * np.log(sigma[:, 0] * np.sqrt(2 * np.pi))
        priors = (
            prior.compute_joint_log_density(points[:, 1:3])
            + Normal(0, prior.sd).log_density(sigma[:, 0])
            + np.log(4 if ordered else 2)
        )
        possible = (np.abs(weight - 0.5) <= 0.5) & (sigma > 0) & ((low < high) | (not ordered))
        return np.where(possible[:, 0], data + priors, -np.inf)

    integrand = Integrand(
        lambda points: apply_in_batches(evaluate_batch, points, 8 * len(values)),
        list(SUPPORTS.values()),
    )
    sample = Sample(values, repeats)
    data = sample.thin(MAX_START_ROWS)
    starts = _generate_starts(data)
    if not ordered:
        starts += [[1 - weight, high, low, sigma] for weight, low, high, sigma in starts]
    if not (modes := find_modes(integrand, integrand.unconstrain_values(np.array(starts)))):
        raise IntegrationError(FailureCause.ZERO_DENSITY, "no mode of the posterior was found")
    quadrature = integrate_around_mode(integrand, list(SUPPORTS), modes)
    return quadrature or _integrate_by_importance_sampling(integrand, modes, sample, prior)


def _generate_starts(data: Array) -> list[list[float]]:
    """The parameters that fit the data on each side of various cuts."""
    cuts = np.quantile(data, [0, 0.03, 0.15, 0.35, 0.5, 0.65, 0.85, 0.97], method="lower")
    sides = [
        (data[data <= c], data[data > c]) for c in np.unique(cuts.clip(None, np.unique(data)[-2]))
    ]
    min_mass = 1e-3 * data.std()
    return [
        [len(low) / len(data), low.mean(), high.mean(), (low.std() + high.std()) / 2 + min_mass]
        for low, high in sides
    ]


def _integrate_by_importance_sampling(
    integrand: Integrand, modes: list[Mode], data: Sample, prior: Normal
) -> ExactPosterior:
    from exactbayes.integration.importance.estimator import estimate_posterior
    from exactbayes.integration.importance.target import ImportanceTarget

    # One normal may explain nearly all the data, which leaves the other mean to its prior.
    for side in -1, 1:
        means = np.sort([data.mean, data.mean + 0.8 * side * prior.sd])
        position = np.array([side * np.log(data.size), *means, np.log(data.sd)])
        widths = [data.sd / np.sqrt(data.size), 0.6 * prior.sd][::side]
        covariance_factor = np.diag([1.3, *widths, (2 * data.size) ** -0.5])
        modes.append(Mode(position, covariance_factor, float(integrand(position[None])[0])))
    spread = np.random.default_rng(0).normal(size=(400, 4)) * [1.8, prior.sd, prior.sd, 1]
    target = ImportanceTarget(
        log_density=integrand,
        evaluate=lambda points, _: (
            integrand(points),
            integrand.constrain_values(points).T[..., None],
        ),
        names=list(SUPPORTS),
        density_cost=len(data.values) + 20,
        modes=modes,
        prior_points=spread + np.array([0, prior.mean, prior.mean, np.log(data.sd)]),
        posterior_draws=np.empty((0, 4)),
    )
    return replace(
        estimate_posterior(target),
        log_density=lambda at: integrand.log_density(
            np.column_stack([at[name] for name in SUPPORTS])
        ),
    )
