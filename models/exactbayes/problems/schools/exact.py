"""Given tau, everything is Gaussian; so integrate over tau alone."""

from dataclasses import dataclass, replace
from typing import override

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.labels import label_elements
from exactbayes.exact.combining import build_compound_mixture
from exactbayes.exact.distributions import Normal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.mixing import mix_conditionals
from exactbayes.integration.grid.quadrature import integrate_on_grid
from exactbayes.numerics.support import Support
from exactbayes.problems.schools.studies import Studies


@dataclass(frozen=True)
class ConditionalEffects(Normal):
    """The first column is mu.

    Each theta moves `shrinkage` times as much, and has `conditional_sds` spread too.
    """

    shrinkage: Array
    conditional_sd: Array

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        shift = rng.normal(0, self.scale[:, :1])
        return np.asarray(
            self.location + self.shrinkage * shift + rng.normal(0, self.conditional_sd)
        )

    @override
    def compute_joint_log_density(self, x: Array) -> Array:
        shift = (x - self.location)[:, :1]
        thetas = Normal((self.location + self.shrinkage * shift)[:, 1:], self.conditional_sd[:, 1:])
        return Normal(0, self.scale[:, :1]).compute_joint_log_density(
            shift
        ) + thetas.compute_joint_log_density(x[:, 1:])


def compute_conditional_mu(tau: Array, studies: Studies, mu_scale: float) -> Normal:
    """Return the posterior of mu given tau.

    Args:
        tau: A column of its values.
        studies: Effects and their standard errors.
        mu_scale: The sd of the normal prior on mu.
    """
    weights = 1 / (studies.errors**2 + tau**2)
    precision = weights.sum(axis=1, keepdims=True) + mu_scale**-2
    return Normal(weights @ studies.effects[:, None] / precision, precision**-0.5)


def predict_new_effect(exact: ExactPosterior, studies: Studies, mu_scale: float) -> Mixture:
    """Return the distribution of a new study's true effect.

    Args:
        exact: The posterior.
        studies: Effects and their standard errors.
        mu_scale: The sd of the normal prior on mu.
    """

    def condition_on(tau: Array) -> Normal:
        mu = compute_conditional_mu(np.reshape(tau, (-1, 1)), studies, mu_scale).take(np.s_[:, 0])
        return Normal(mu.mean, np.hypot(mu.sd, tau))

    return build_compound_mixture(exact.marginal("tau"), condition_on)[0]


def compute_exact_posterior(studies: Studies, mu_scale: float, tau_scale: float) -> ExactPosterior:
    """Return tau on a grid, and mu and the effects as mixtures over it.

    Args:
        studies: Effects and their standard errors.
        mu_scale: The sd of the normal prior on mu.
        tau_scale: The scale of the half-Cauchy prior on tau.
    """
    y, se = studies.effects, studies.errors

    def log_joint(tau: Array) -> Array:
        # p(y | tau) = p(y | mu, tau) p(mu) / p(mu | y, tau), at any mu.
        mu = compute_conditional_mu(tau, studies, mu_scale)
        data = Normal(mu.mean, np.hypot(se, tau)).compute_joint_log_density(y)[:, None]
        half_cauchy = np.log(2 * tau_scale / np.pi) - np.log(tau_scale**2 + tau**2)
        return np.asarray(
            half_cauchy + data + Normal(0, mu_scale).log_density(mu.mean) - mu.log_density(mu.mean)
        )

    def condition_on(tau: Array) -> ConditionalEffects:
        mu, shrinkage = compute_conditional_mu(tau, studies, mu_scale), se**2 / (tau**2 + se**2)
        centre = np.hstack([mu.mean, y + shrinkage * (mu.mean - y)])
        conditional_sds = np.hstack([0 * tau, tau * np.sqrt(shrinkage)])
        shrinkage = np.hstack([np.ones_like(tau), shrinkage])
        return ConditionalEffects(
            centre, np.hypot(conditional_sds, shrinkage * mu.sd), shrinkage, conditional_sds
        )

    starts = [[tau_scale], [se.min()], [np.ptp(y) + tau_scale], [np.abs(y).max() + tau_scale]]
    top = integrate_on_grid(log_joint, starts, len(y), tau=Support(0))
    posterior = mix_conditionals(
        top, ["mu", *label_elements("theta", {"school": studies.names})], condition_on
    )
    return replace(posterior, marginals={"mu": posterior.marginal("mu"), **posterior.marginals})
