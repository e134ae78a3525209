"""Could the highest group come from the population of the others?"""

import numpy as np
from scipy import special

from exactbayes.exact.distributions import Beta
from exactbayes.families.checks import check_highest_unit
from exactbayes.families.trials import Trials
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.special import compute_log_rising_factorial
from exactbayes.report.story import FitCheck

NORMAL_SCORES = np.linspace(-6, 6, 25)  # quadrature nodes for a beta-binomial tail


def check_highest_group(population: GridPosterior, groups: Trials, index: int) -> FitCheck:
    """Return whether a group fits its leave-one-out predictive distribution.

    Args:
        population: The posterior on its grid.
        groups: Successes and trials by group.
        index: Of that group.
    """
    points, weights = population.lattice.select_nodes(2, min_mass=1e-30)
    mean, spread = points.T[..., None]
    a, b = mean / spread**2, (1 - mean) / spread**2
    successes, failures = groups.successes[index], groups.failures[index]
    log_likelihoods = compute_log_rising_factorial(a, successes) + compute_log_rising_factorial(
        b, failures
    )
    log_likelihoods += successes * np.log(mean) + failures * np.log1p(-mean)
    log_likelihoods -= compute_log_rising_factorial(a + b, successes + failures)
    # There are at least y successes if the y-th smallest of n uniforms lies under p.
    thresholds = Beta(successes + 1e-9, failures + 1).quantile(special.ndtr(NORMAL_SCORES))
    tails = Beta(b, a).cdf(1 - thresholds) @ special.softmax(-(NORMAL_SCORES**2) / 2)
    return check_highest_unit("group", len(groups.names), weights, log_likelihoods[:, 0], tails)
