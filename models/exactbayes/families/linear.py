"""The priors and the exact posterior of a normal linear model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from exactbayes.common.arrays import Array, Real
from exactbayes.exact.distributions import (
    Gamma,
    InverseChi,
    Normal,
    StudentT,
    compute_lognormal_log_density,
)
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.families.design import Design
from exactbayes.integration.grid.mixing import add_conditional_parameters, mix_conditionals
from exactbayes.integration.grid.quadrature import integrate_on_grid
from exactbayes.numerics.support import Support

PRIOR_SCALE_FACTOR = 100.0  # a prior's sd, in sds of the data
LOG_SIGMA_SD = 5.0


@dataclass(frozen=True)
class LinearPrior:
    """Independent normals on the coefficients, and a log-normal on sigma."""

    means: Array
    sds: Array
    sigma: float

    @staticmethod
    def from_design(design: Design, slope_sd: float | None = None) -> "LinearPrior":
        """Return a weak prior on the scale of the data.

        Args:
            design: The predictors and the response.
            slope_sd: Replaces the default sd of the slopes.
        """
        spread, means = design.response_sd, design.column_means[1:]
        # Collinear predictors can have vast slopes, so each counts by its spread given the rest.
        conditional_sds = (
            1
            / np.linalg.norm(np.linalg.inv(design.cholesky_factor)[1:], axis=1)
            / np.sqrt(design.row_count)
        )
        slopes = (
            np.full(len(means), slope_sd)
            if slope_sd
            else PRIOR_SCALE_FACTOR * spread / conditional_sds
        )
        intercept = np.linalg.norm([PRIOR_SCALE_FACTOR * spread, *(means * slopes)])
        sigma = float(np.sqrt(design.squares / design.degrees_of_freedom))
        return LinearPrior(
            np.append(design.response_mean, 0 * slopes), np.append(intercept, slopes), sigma
        )


@dataclass(frozen=True)
class CorrelatedNormal(Normal):
    """`centre + (widths * z) @ axes`, for standard normal z."""

    widths: Array
    axes: Array

    @override
    def take(self, index: Real) -> Normal:  # type: ignore[override]
        return Normal(self.location, self.scale).take(index)

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        return np.asarray(self.location + rng.normal(0, self.widths) @ self.axes)

    @override
    def compute_joint_log_density(self, x: Array) -> Array:
        return Normal(0, self.widths).compute_joint_log_density(
            np.linalg.solve(self.axes.T, (x - self.location).T).T
        )


def compute_linear_posterior(
    design: Design, prior: LinearPrior | None, names: Sequence[str]
) -> ExactPosterior:
    """Return the posterior of the coefficients and sigma.

    Args:
        design: The predictors and the response.
        prior: None for one that is flat in them and in log sigma.
        names: Of the coefficients.
    """
    posterior = (
        _solve_flat_prior(design, names)
        if prior is None
        else _solve_proper_prior(design, prior, names)
    )
    return replace(
        posterior, marginals={name: posterior.marginal(name) for name in (*names, "sigma")}
    )


def _solve_flat_prior(design: Design, names: Sequence[str]) -> ExactPosterior:
    """Sigma is an inverse chi. The coefficients are normal given it, and Student's t without."""
    axes, degrees_of_freedom = np.linalg.inv(design.cholesky_factor).T, design.degrees_of_freedom
    spreads = np.linalg.norm(axes, axis=0)
    top = build_independent_posterior(
        {"sigma": InverseChi(Gamma(degrees_of_freedom / 2, design.squares / 2))}
    )

    def condition_on(sigma: Array) -> CorrelatedNormal:
        return CorrelatedNormal(design.estimate, sigma * spreads, sigma * np.ones(len(names)), axes)

    scales = spreads * np.sqrt(design.squares / degrees_of_freedom)
    marginals = {
        n: StudentT(degrees_of_freedom, b, s)
        for n, b, s in zip(names, design.estimate, scales, strict=True)
    }
    return add_conditional_parameters(top, marginals, condition_on)


def _solve_proper_prior(design: Design, prior: LinearPrior, names: Sequence[str]) -> ExactPosterior:
    """Along the axes of this SVD, both the prior and the likelihood fall apart into factors."""
    left, strengths, right = np.linalg.svd(design.cholesky_factor * prior.sds)
    observed, axes = (
        left.T @ design.cholesky_factor @ (design.estimate - prior.means),
        right * prior.sds,
    )

    def log_joint(sigma: Array) -> Array:
        fitted = Normal(0, np.hypot(strengths, sigma)).compute_joint_log_density(observed)[:, None]
        residual_term = -design.degrees_of_freedom * np.log(
            sigma * np.sqrt(2 * np.pi)
        ) - design.squares / (2 * sigma**2)
        return np.asarray(
            compute_lognormal_log_density(sigma, prior.sigma, LOG_SIGMA_SD) + fitted + residual_term
        )

    def condition_on(sigma: Array) -> CorrelatedNormal:
        total = np.hypot(strengths, sigma)
        centre, widths = prior.means + (observed * strengths / total**2) @ axes, sigma / total
        return CorrelatedNormal(centre, np.sqrt(widths**2 @ axes**2), widths, axes)

    return mix_conditionals(
        integrate_on_grid(log_joint, [[prior.sigma], [design.response_sd]], sigma=Support(0)),
        names,
        condition_on,
    )
