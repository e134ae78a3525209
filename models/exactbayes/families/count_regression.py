"""Tests of a trend or of curvature in counts over time, by quasi-Poisson regression."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.families.checks import ADJUSTMENT_LEVEL, SIGNIFICANCE_LEVEL
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.series import Series
from exactbayes.inputs.counts import Counts
from exactbayes.numerics.glm import GlmFit, fit_glm
from exactbayes.report.story import FitCheck

MAX_BLOCKS = 2_000  # a longer series is summed in blocks
MIN_DEGREES_OF_FREEDOM = 3  # residual degrees of freedom, below which nothing is tested


@dataclass(frozen=True)
class CountRegression:
    """Events against exposures; or, if `is_binomial`, against the events of two series together."""

    events: Array
    sizes: Array
    is_binomial: bool = False
    margin: float = 0.0
    """As in `Dispersion.add_runs`."""

    def fit(self, x: Array) -> tuple[GlmFit, Dispersion]:
        """Return the fit on predictors `x`, shape (n, k), and the excess noise that it leaves.

        Args:
            x: Predictors, shape (n, k).
        """
        fit = fit_glm(x, self.events, self.sizes, self.is_binomial)
        is_used = fit.variances > 1e-9
        residuals = (self.events - fit.means)[is_used] / np.sqrt(fit.variances[is_used])
        degrees_of_freedom = max(len(residuals) - x.shape[1], 1)
        noise = Dispersion.from_residuals(
            residuals, degrees_of_freedom, fit.variances.mean() + 1e-9
        )
        return fit, noise.add_runs(residuals, margin=self.margin)

    def compute_p_value(self, x: Array) -> float:
        """Return the p-value of the last predictor, by its deviance over the excess noise.

        Args:
            x: Predictors, shape (n, k).
        """
        if (
            np.count_nonzero(self.sizes) < x.shape[1] + MIN_DEGREES_OF_FREEDOM
            or not self.events.any()
        ):
            return 1.0
        full, noise = self.fit(x)
        gain = (
            fit_glm(x[:, :-1], self.events, self.sizes, self.is_binomial).deviance - full.deviance
        )
        return float(special.chdtrc(1, max(gain, 0) / noise.inflation))


def build_polynomial(times: Array, degree: int) -> Array:
    """Return the powers, from 0 to `degree`, of `times` scaled to the range -1 to 1.

    Args:
        times: Increasing.
        degree: The highest power.
    """
    return np.vander(2 * (times - times[0]) / np.ptp(times) - 1, degree + 1, increasing=True)


def check_no_trend(counts: Counts) -> FitCheck:
    """Return whether the rate is constant, as a forecast assumes.

    Args:
        counts: Rows of events and exposures.
    """
    if not (counts.is_series and (span := np.ptp(counts.steps))):
        return FitCheck.from_skipped_test("trend", "The rows have no order in time.")
    blocks = (counts.steps - counts.steps.min()) * min(1, MAX_BLOCKS / span)
    times, index = np.unique(blocks.astype(int), return_inverse=True)
    if len(times) < 2 + MIN_DEGREES_OF_FREEDOM:
        return FitCheck.from_skipped_test("trend", "There are too few periods to test for one.")
    regression = CountRegression(
        np.bincount(index, counts.events), np.bincount(index, counts.exposures)
    )
    p_value = regression.compute_p_value(build_polynomial(times, 1))
    return FitCheck.from_misfit_test(
        "trend",
        p_value >= SIGNIFICANCE_LEVEL,
        f"A trend in time has a p-value of {p_value:.2g}.",
        "The rate changes over time, so its mean is no forecast; try `trend` or `changepoint`.",
    )


def check_curvature(series: Series) -> FitCheck:
    """Return whether the log rate is linear in time.

    Args:
        series: Counts by period.
    """
    regression = CountRegression(series.events, series.exposures)
    p_value = regression.compute_p_value(build_polynomial(series.times, 2))
    return FitCheck.from_misfit_test(
        "curvature",
        p_value >= ADJUSTMENT_LEVEL,
        f"A squared term in time has a p-value of {p_value:.2g}.",
        "The trend has curvature, so no one slope describes it or forecasts.",
    )
