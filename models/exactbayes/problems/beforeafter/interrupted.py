"""An interrupted time series: the ratio of the later rate to the earlier trend, carried on.

The regression is quasi-Poisson, or quasi-binomial with a comparison series (Bernal et al. 2017).
"""

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import Normal
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.transformed import Transformed
from exactbayes.families.checks import ADJUSTMENT_LEVEL
from exactbayes.families.count_regression import CountRegression, build_polynomial
from exactbayes.families.series import Series
from exactbayes.numerics.support import Support

# In standard errors. A fitted step absorbs the slowest noise, which hides its own variance.
CORRELATION_MARGIN = 1.0


def fit_ratio_to_trend(
    series: Series, comparison: Series | None, is_after: Array
) -> Marginal | None:
    """Return the ratio at the middle of the later periods; None if there is no trend.

    Args:
        series: Counts by period.
        comparison: An untreated series.
        is_after: 1 for each period after the measure.
    """
    regression = CountRegression(series.events, series.exposures, margin=CORRELATION_MARGIN)
    if comparison:
        regression = CountRegression(series.events, series.events + comparison.events, True)
    if min(np.bincount(is_after, series.events)) == 0 or np.sum(is_after == 0) < 3:
        return None
    time = build_polynomial(series.times, 1)[:, 1]
    later_time = is_after * (time - time[is_after == 1].mean())
    ones = np.ones(len(time))
    x = np.column_stack([ones, is_after, time])
    if regression.compute_p_value(np.column_stack([x, later_time])) < ADJUSTMENT_LEVEL:
        # The slope changes at the measure, so only the earlier periods say what would have come.
        x = np.column_stack([ones, is_after, later_time, time])
    if regression.compute_p_value(x) >= ADJUSTMENT_LEVEL:
        return None
    fit, noise = regression.fit(x)
    return Transformed(
        Normal(fit.coefficients[1], np.sqrt(fit.covariance[1, 1] * noise.inflation)), Support(0)
    )
