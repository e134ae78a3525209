"""Do small studies report other effects than large ones, as selective publication makes them?"""

import numpy as np
from scipy import special

from exactbayes.families.checks import ADJUSTMENT_LEVEL
from exactbayes.problems.schools.studies import Studies
from exactbayes.report.story import FitCheck

MIN_STUDIES = 10  # the advice of Sterne et al. (2011)


def check_small_study_effects(studies: Studies, tau: float) -> FitCheck:
    """Return whether the effects are unrelated to their standard errors (Egger et al. 1997).

    Args:
        studies: Effects and their standard errors.
        tau: The sd between the studies.
    """
    name, effects, errors = "small-study effects", studies.effects, studies.errors
    if len(effects) < MIN_STUDIES or np.ptp(errors) < 1e-6 * errors.max():
        return FitCheck.from_skipped_test(
            name, "The studies are too few, or too alike in size, to test."
        )
    covariance = np.cov(errors, effects, aweights=1 / (errors**2 + tau**2))
    explained = covariance[0, 1] ** 2 / max(covariance[0, 0] * covariance[1, 1], 1e-300)
    degrees_of_freedom = len(effects) - 2
    score = np.sqrt(degrees_of_freedom * explained / max(1 - explained, 1e-12))
    return FitCheck.from_misfit_test(
        name,
        2 * special.stdtr(degrees_of_freedom, -score) >= ADJUSTMENT_LEVEL,
        f"The slope of the effects on their standard errors is {score:.1f} sd from 0.",
        "Small studies report other effects than large ones, as under publication bias.",
    )
