"""Each p integrates out to a beta-binomial, which leaves a grid of two. Given those it is Beta."""

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.labels import label_elements
from exactbayes.exact.distributions import Beta
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.trials import Trials
from exactbayes.integration.grid.mixing import mix_conditionals
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.special import compute_log_rising_factorial
from exactbayes.numerics.support import Support


def compute_population_posterior(groups: Trials, mean_prior: Beta) -> GridPosterior:
    """Return the posterior of the mean and the spread.

    Args:
        groups: Successes and trials by group.
        mean_prior: The Beta on the population's mean.
    """
    kinds, repeats = np.unique([groups.successes, groups.failures], axis=1, return_counts=True)

    def log_joint(mean: Array, spread: Array) -> Array:
        size = spread**-2
        terms = (
            compute_log_rising_factorial(mean * size, kinds[0])
            + compute_log_rising_factorial((1 - mean) * size, kinds[1])
            - compute_log_rising_factorial(size, kinds.sum(axis=0))
        )
        pooled = groups.successes.sum() * np.log(mean) + groups.failures.sum() * np.log1p(-mean)
        return np.asarray(
            mean_prior.log_density(mean) + pooled + terms @ repeats[:, None] + groups.log_constant
        )

    pooled = (groups.successes.sum() + 1) / (groups.trials.sum() + 2)
    return integrate_on_grid(
        log_joint,
        [[pooled, spread] for spread in (0.01, 0.2, 0.8)],
        len(repeats),
        mean=Support(0, 1),
        spread=Support(0, 1),
    )


def compute_exact_posterior(groups: Trials, population: GridPosterior) -> ExactPosterior:
    """Return the population's posterior with each group's p.

    Args:
        groups: Successes and trials by group.
        population: From `compute_population_posterior`.
    """

    def condition_on(mean: Array, spread: Array) -> Beta:
        return Beta(mean / spread**2 + groups.successes, (1 - mean) / spread**2 + groups.failures)

    return mix_conditionals(population, label_elements("p", {"group": groups.names}), condition_on)
