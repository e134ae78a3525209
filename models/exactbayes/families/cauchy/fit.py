"""Does one steadily turning source explain the hits?"""

from exactbayes.common.arrays import Array
from exactbayes.families.checks import check_distribution
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.report.story import FitCheck


def check_hit_distribution(events: str, below: Array, upto: Array, frequencies: Array) -> FitCheck:
    """Return whether one source explains the hits.

    Args:
        events: What they are called.
        below: The fitted CDF just below each.
        upto: The same at each.
        frequencies: Of each.
    """
    caveat = f"One source does not explain the {events}, so its place may mean little."
    return check_distribution(f"spread of the {events}", below, upto, frequencies, caveat)


def check_prior_boundary(posterior: GridPosterior) -> FitCheck:
    """Return whether the posterior keeps away from the bounds of the prior.

    Args:
        posterior: The posterior on its grid.
    """
    for name, marginal in posterior.marginals.items():
        lower, upper = marginal.support
        margin = 0.01 * (upper - lower)
        for edge, mass in (
            (lower, marginal.cdf(lower + margin)),
            (upper, 1 - marginal.cdf(upper - margin)),
        ):
            if mass > 0.5:
                finding = f"The posterior of {name} piles up at {edge:g}, where its prior ends."
                caveat = f"The true {name} may lie beyond the end of its prior."
                return FitCheck.from_misfit_test("prior conflict", False, finding, caveat)
    return FitCheck(
        "prior conflict", True, "The posterior does not pile up at an edge of the prior."
    )
