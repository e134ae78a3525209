"""With normal errors this is a regression on a constant. With Student's t it needs a grid."""

from dataclasses import replace
from functools import partial

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Normal, StudentT, compute_lognormal_log_density
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.design import Design
from exactbayes.families.linear import LOG_SIGMA_SD, LinearPrior, compute_linear_posterior
from exactbayes.integration.grid.quadrature import integrate_on_grid
from exactbayes.numerics.sample import Sample
from exactbayes.numerics.support import Support


def compute_exact_posterior(
    design: Design, prior: LinearPrior | None, nu: float | None, condensed: tuple[Array, Array]
) -> ExactPosterior:
    """Return mu and sigma, in closed form or on a grid.

    Args:
        design: The predictors and the response.
        prior: None for one that is flat in the coefficients and in log sigma.
        nu: The degrees of freedom of Student-t errors; None for normal ones.
        condensed: Nodes and weights that stand for the values.
    """
    if nu is None:
        return compute_linear_posterior(design, prior, ["mu"])

    def log_joint(values: Array, repeats: Array, mu: Array, sigma: Array) -> Array:
        likelihood = StudentT(nu, mu, sigma).log_density(values) @ repeats[:, None]
        if prior is None:
            return np.asarray(likelihood - np.log(sigma))
        return np.asarray(
            likelihood
            + Normal(prior.means, prior.sds).log_density(mu)
            + compute_lognormal_log_density(sigma, prior.sigma, LOG_SIGMA_SD)
        )

    quantiles = Sample.from_rows(design.y, design.frequencies).compute_quantiles([0.2, 0.5, 0.8])
    starts = [[mu, design.response_sd * k] for mu in quantiles for k in (0.1, 1)]
    grid = integrate_on_grid(
        partial(log_joint, *condensed), starts, len(condensed[0]), mu=Support(), sigma=Support(0)
    )
    return grid if prior else replace(grid, log_evidence=None)
