"""The intercept and the slope, on a grid."""

from dataclasses import replace

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.distributions import Normal
from exactbayes.exact.transformed import Transformed
from exactbayes.families.trials import Trials
from exactbayes.integration.grid.derived import add_derived_quantities
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.support import Support


def compute_exact_posterior(
    doses: Array, groups: Trials, prior: Array | None, is_log: bool = False
) -> GridPosterior:
    """Return alpha and beta on a grid, and ld50.

    Args:
        doses: Of each group.
        groups: Successes and trials by group.
        prior: A central dose, the sd of the logit there, and the sd of beta; None for flat priors.
        is_log: Whether the doses are logs; ld50 is not.
    """

    def log_joint(alpha: Array, beta: Array) -> Array:
        logits = alpha + beta * doses
        terms = (
            special.log_expit(logits) @ groups.successes
            + special.log_expit(-logits) @ groups.failures
        )
        if prior is None:
            return np.asarray(terms)
        centre, logit_sd, slope_sd = prior
        log_prior = Normal(0, slope_sd).log_density(beta) + Normal(0, logit_sd).log_density(
            alpha + beta * centre
        )
        return np.asarray(terms + log_prior[:, 0] + groups.log_constant)

    grid = integrate_on_grid(log_joint, [[0, 0]], len(doses), alpha=Support(), beta=Support())
    grid = add_derived_quantities(grid, lambda at: {"ld50": -at["alpha"] / at["beta"]})
    # beta has density at 0, so the ratio has no mean, however rarely that shows on a grid.
    ld50 = replace(grid.marginal("ld50"), moments=np.full(2, np.nan))  # type: ignore[type-var]

    def sample(count: int, rng: np.random.Generator) -> Columns:
        assert grid.sample
        points = grid.sample(count, rng)
        with np.errstate(over="ignore"):
            return {**points, "ld50": np.exp(points["ld50"])} if is_log else points

    return replace(
        grid,
        marginals={
            **grid.marginals,
            "ld50": Transformed(ld50, Support(0), False) if is_log else ld50,
        },
        sample=sample,
        log_evidence=None if prior is None else grid.log_evidence,
    )
