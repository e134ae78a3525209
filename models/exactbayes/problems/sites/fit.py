"""Do the priors on the population matter, and do they suit the data?"""

import numpy as np

from exactbayes.common.arrays import normalise_log_weights
from exactbayes.exact.forecast import Forecast
from exactbayes.families.checks import (
    NOTABLE_SHIFT,
    PRIOR_CONFLICT_MESSAGE,
    SIGNIFICANCE_LEVEL,
    check_highest_unit,
)
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problems.sites.data import Hyperpriors, SiteTotals
from exactbayes.problems.sites.exact import compute_log_prior
from exactbayes.report.story import FitCheck


def check_hyperpriors(
    grid: GridPosterior, sites: SiteTotals, priors: Hyperpriors
) -> list[FitCheck]:
    """Return whether the answer holds under other hyperpriors.

    Args:
        grid: The posterior on its grid.
        sites: Events and exposures by site.
        priors: On the population's shape and rate.
    """
    checks = []
    for (name, marginal), prior in zip(
        grid.marginals.items(), (priors.shape, priors.rate), strict=True
    ):
        if prior:
            level = float(prior.cdf(marginal.quantile(0.5)))
            passed = min(level, 1 - level) > SIGNIFICANCE_LEVEL / 2
            finding = f"The posterior median of {name} is at the {level:.1%} point of its prior."
            checks.append(
                FitCheck.from_test("prior conflict", passed, finding, PRIOR_CONFLICT_MESSAGE)
            )

    points, mass = grid.lattice.select_nodes()
    a, b = points.T
    # Squaring the prior's density on the log scale doubles its strength.
    stronger = normalise_log_weights(
        np.log(mass) + compute_log_prior(priors, a, b) + np.log(a) + np.log(b)
    )[0]
    least_known = np.where(sites.exposures > 0, sites.exposures, np.inf).argmin()
    shape, rate = a + sites.events[least_known], b + sites.exposures[least_known]
    mean = mass @ (shape / rate)
    sd = np.sqrt(mass @ (shape / rate**2 + (shape / rate - mean) ** 2))
    shift = abs(stronger @ (shape / rate) - mean) / sd
    finding = (
        "With priors twice as strong, the mean rate of the "
        f"least exposed site moves by {shift:.2f} sd."
    )
    return [
        *checks,
        FitCheck.from_test(
            "prior sensitivity", shift <= NOTABLE_SHIFT, finding, "The answer depends on the prior."
        ),
    ]


def check_highest_site(sites: SiteTotals, grid: GridPosterior) -> FitCheck:
    """Return whether the site with the highest pooled rate fits its leave-one-out prediction.

    Args:
        sites: Events and exposures by site.
        grid: The posterior on its grid.
    """
    points, weights = grid.lattice.select_nodes(2, min_mass=1e-30)
    shape, rate = np.exp(weights @ np.log(points))
    index = np.argmax((shape + sites.events) / (rate + sites.exposures))
    events, exposure = sites.events[index], max(sites.exposures[index], 1e-300)
    forecasts = Forecast(points[:, :1], exposure / points[:, 1:], np.ones(1))
    log_likelihoods, tails = forecasts.compute_log_probability(events), forecasts.at_least(events)
    return check_highest_unit("site", len(sites.events), weights, log_likelihoods, tails)
