"""No change, a step, several or a trend? Their evidence, discounted for any excess noise."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, apply_in_batches
from exactbayes.exact.distributions import Gamma, Normal
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.series import Series
from exactbayes.problems.changepoint.exact import compute_conditional_rates
from exactbayes.problems.changepoint.partition import Partition

CLEAR_LOG_FACTOR = np.log(3)  # a log Bayes factor
STRONG_LOG_FACTOR = np.log(20)  # for a step amid noise, which can drift like one
FURTHER_STEP_LOG_FACTOR = np.log(10)  # for one more step, among Poisson counts
MAX_CHANGES = 6
MIN_MEAN_SEGMENT = 3  # periods
TREND_PRIOR = Normal(0.0, 1.8)  # on the log of the change from first to last, as wide as a step's


@dataclass(frozen=True)
class Finding:
    """Which of no change, a step, a trend or several steps the series supports."""

    name: Literal["step", "steps", "trend", "none", "unclear"]
    log_factors: dict[str, float]
    """Of a step and of a trend, against no change."""
    noise: Dispersion
    """About the best step, or steps."""
    trend: float
    """The log of the trend's ratio of the last rate to the first."""
    partition: Partition | None = None
    """Of the discounted counts, if there are several steps."""


def compare_change_models(series: Series, prior: Gamma) -> Finding:
    """Return the finding, by Bayes factors that allow for excess noise.

    Args:
        series: Counts by period.
        prior: On the rate.
    """
    steps, slopes, trends = _compute_log_factors(series, prior, 1.0)
    later = (np.arange(len(series.times)) > steps.argmax()).astype(int)
    slope = float(slopes[trends.argmax()])
    about_step = Dispersion.from_series(series, later)
    about_trend = Dispersion.from_series(series, shape=np.exp(slope * _centre_times(series)))
    # Each claim is discounted by the noise that is left over if it is true.
    (step, rival), (other, trend) = (
        [special.logsumexp(x) for x in _compute_log_factors(series, prior, noise.inflation)[::2]]
        for noise in (about_step, about_trend)
    )
    finding = Finding("unclear", {"step": float(step), "trend": float(trend)}, about_step, slope)
    if several := _find_several_steps(series, prior):
        partition, noise = several
        factors = finding.log_factors | {"series of steps": partition.log_bayes_factors[-1]}
        return Finding("steps", factors, noise, slope, partition)
    if (
        step > (STRONG_LOG_FACTOR if about_step.is_excessive else CLEAR_LOG_FACTOR)
        and step > rival + CLEAR_LOG_FACTOR / 3
    ):
        return replace(finding, name="step")
    if trend > CLEAR_LOG_FACTOR and trend > other + CLEAR_LOG_FACTOR / 3:
        return replace(finding, name="trend")
    return replace(finding, name="none") if max(step, trend) < -CLEAR_LOG_FACTOR else finding


def _find_several_steps(series: Series, prior: Gamma) -> tuple[Partition, Dispersion] | None:
    """Return the most changes that beat each smaller number and a trend, given their own noise."""
    found = None
    for count in range(2, min(MAX_CHANGES, len(series.times) // MIN_MEAN_SEGMENT - 1) + 1):
        partition = Partition.from_series(series, prior, count)
        factors = partition.log_bayes_factors
        if factors[-1] < factors[:-1].max() + CLEAR_LOG_FACTOR:  # noise would only lower it further
            continue
        partition = partition.refine()
        noise = Dispersion.from_series(series, partition.segment_of_period, fitted=count)
        partition = replace(partition, series=series.deflate_counts(noise.inflation))
        *fewer, factor = partition.log_bayes_factors
        trend = special.logsumexp(_compute_log_factors(series, prior, noise.inflation)[2])
        if factor > max(*fewer, trend) + (
            STRONG_LOG_FACTOR if noise.is_excessive else FURTHER_STEP_LOG_FACTOR
        ):
            found = partition, noise
    return found


def _centre_times(series: Series) -> Array:
    return np.asarray(series.times / series.times[-1] - 0.5)


def _compute_log_factors(
    series: Series, prior: Gamma, inflation: float
) -> tuple[Array, Array, Array]:
    """Against no change: the terms of a step's, and the slopes and terms of a trend's."""
    series, t = series.deflate_counts(inflation), _centre_times(series)
    events, exposures = series.events, series.exposures
    steady = prior.add_counts(events.sum(), exposures.sum()).log_normaliser
    steps = (
        compute_conditional_rates(series, prior).log_normaliser.sum(axis=1) - prior.log_normaliser
    )

    def compute_trend_factors(slopes: Array) -> Array:
        spans = apply_in_batches(
            lambda subset: np.exp(subset[:, None] * t) @ exposures, slopes, len(t)
        )
        rate = prior.add_counts(events.sum(), spans)
        return np.asarray(
            slopes * (events @ t) + rate.log_normaliser + TREND_PRIOR.log_density(slopes)
        )

    slopes = np.linspace(-30, 30, 61)
    for _ in range(8):  # the terms have one mode, so close in on it
        terms = compute_trend_factors(slopes)
        first, last = np.flatnonzero(terms > terms.max() - 25)[[0, -1]]
        if last - first > 40:
            break
        slopes = np.linspace(slopes[max(first - 1, 0)], slopes[min(last + 1, 60)], 61)
    return (
        steps - np.log(len(steps)) - steady,
        slopes,
        compute_trend_factors(slopes) + np.log(slopes[1] - slopes[0]) - steady,
    )
