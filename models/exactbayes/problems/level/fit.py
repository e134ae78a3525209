"""Are the Kalman filter's standardised innovations independent standard normals?"""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.families.checks import SIGNIFICANCE_LEVEL, check_outliers
from exactbayes.report.story import FitCheck

MAX_LAG = 14  # long enough for a week of days and a year of months
MIN_PERIODS_PER_LAG = 4


def check_innovations(scores: Array) -> list[FitCheck]:
    """Return the tests for a jump, a drift, and a season or cycle (Ljung and Box 1978).

    Args:
        scores: The standardised innovations, in order.
    """
    count, drift = len(scores), scores.sum() / np.sqrt(len(scores))
    checks = [
        check_outliers(scores, "change", "A jump or an outlier is too large for a random walk."),
        FitCheck.from_misfit_test(
            "steady drift",
            2 * special.ndtr(-abs(drift)) >= SIGNIFICANCE_LEVEL,
            f"The mean error of the forecasts is {abs(drift):.1f} sd from 0.",
            "The values have a steady trend, behind which the level lags.",
        ),
    ]
    if len(lags := np.arange(1, min(MAX_LAG, count // MIN_PERIODS_PER_LAG) + 1)) < 2:
        return [
            *checks,
            FitCheck.from_skipped_test("serial dependence", "There are too few periods."),
        ]
    correlations = np.array([scores[lag:] @ scores[:-lag] for lag in lags]) / (scores @ scores)
    statistic = count * (count + 2) * np.sum(correlations**2 / (count - lags))
    serial = FitCheck.from_misfit_test(
        "serial dependence",
        special.chdtrc(len(lags) - 1, statistic) >= SIGNIFICANCE_LEVEL,
        f"The Ljung-Box statistic of the innovations is {statistic:,.1f} on {len(lags)} lags.",
        "The values have a season or a cycle, which the level would follow.",
    )
    return [*checks, serial]
