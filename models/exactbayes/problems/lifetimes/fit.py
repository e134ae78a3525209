"""The log-normal alternative to the Weibull, and a test of either's hazard."""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Normal, compute_lognormal_log_density
from exactbayes.families.checks import ADJUSTMENT_LEVEL
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_on_grid
from exactbayes.numerics.condense import condense_values
from exactbayes.numerics.glm import fit_glm
from exactbayes.numerics.support import Support
from exactbayes.problems.lifetimes.units import Units
from exactbayes.report.story import FitCheck

B10_SCORE = special.ndtri(0.9)  # the sds by which log b10 lies under the mean log life
MAX_INTERVALS = 8
FAILURES_PER_INTERVAL = 4  # at least, for the chi-square approximation


def fit_lognormal(units: Units, shape_prior: Array, scale_prior: Array) -> GridPosterior:
    """Return the posterior of log-normal lifetimes, under priors like the Weibull's.

    Args:
        units: Times, and whether each ended in a failure.
        shape_prior: The median of the shape, and the sd of its log.
        scale_prior: The same for the scale.
    """
    times, failures, ends = units.life_table
    logs, count = np.log(times), units.failure_count
    centre = failures @ logs / count
    squares = failures @ (logs - centre) ** 2
    nodes, survivors = condense_values(logs, np.linspace(logs[0], logs[-1], 8), ends - failures)

    def log_joint(sigma: Array, b10: Array) -> Array:
        mu = np.log(b10) + B10_SCORE * sigma
        failing = -(squares + count * (centre - mu) ** 2) / (2 * sigma**2)
        failing -= count * (np.log(sigma * np.sqrt(2 * np.pi)) + centre)
        priors = compute_lognormal_log_density(sigma, 1 / shape_prior[0], shape_prior[1])
        priors += Normal(np.log(scale_prior[0]), scale_prior[1]).log_density(mu) - np.log(b10)
        return np.asarray(
            priors + failing + special.log_ndtr((mu - nodes) / sigma) @ survivors[:, None]
        )

    starts = [[1, np.exp(centre)], [2, times[-1]]]
    return integrate_on_grid(log_joint, starts, len(nodes), sigma=Support(0), b10=Support(0))


def check_hazard(units: Units, hazards: Array, family: str) -> FitCheck:
    """Compare the failures in intervals of time with those that the fitted hazard expects.

    A Poisson regression on the log hazard stands for the two parameters that were fitted.

    Args:
        units: The data.
        hazards: The fitted cumulative hazard at each time of their life table.
        family: The name of the distribution.

    Returns:
        The fit check.
    """
    name, (_, failures, ends) = f"{family} shape", units.life_table
    interval_count = min(MAX_INTERVALS, int(units.failure_count // FAILURES_PER_INTERVAL))
    earlier = failures.cumsum() - failures
    index = np.minimum(earlier * interval_count // units.failure_count, interval_count - 1)
    index = np.unique(index, return_inverse=True)[1]
    at_risk = ends[::-1].cumsum()[::-1]
    expected, log_sums = (
        np.bincount(index, at_risk * np.diff(x, prepend=0))
        for x in (hazards, special.xlogy(hazards, hazards) - hazards)
    )
    if len(expected) < 3 or not expected.all():
        return FitCheck.from_skipped_test(name, "There are too few failures to test it.")
    x = np.column_stack(
        [np.vander(log_sums / expected, 2, True), np.linspace(-1, 1, len(expected)) ** 2]
    )
    line, curve = (fit_glm(x[:, :k], np.bincount(index, failures), expected) for k in (2, 3))
    p_values = special.chdtrc(
        [len(x) - 2, 1], [line.deviance, max(line.deviance - curve.deviance, 0)]
    )
    finding = f"The deviance of the failures in {len(x)} intervals of time is {line.deviance:,.1f}."
    cause = f"A {family} does not describe these failures: there may be several causes of failure."
    return FitCheck.from_misfit_test(name, 2 * p_values.min() >= ADJUSTMENT_LEVEL, finding, cause)
