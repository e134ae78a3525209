"""Fit checks and phrases that several problems share."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.common.formatting import format_estimate, format_number
from exactbayes.exact.marginals import Marginal
from exactbayes.report.story import FitCheck

SIGNIFICANCE_LEVEL = 0.01
ADJUSTMENT_LEVEL = 0.03  # a p-value under which the answer comes from a more general model
HARMONICS = np.arange(1, 5)
TAIL_MASS = 0.1  # of both tails together
NOTABLE_SHIFT = 0.5  # posterior sds
PRIOR_CONFLICT_MESSAGE = (
    "Prior and data conflict, so the prior pulls the answer away from the data."
)


def check_prior_sensitivity(
    name: str, posterior: Marginal, others: Mapping[str, Marginal]
) -> FitCheck:
    """Return whether other priors leave the answer about the same.

    Args:
        name: Of the parameter.
        posterior: The posterior of one parameter.
        others: Its posterior under each other prior, by description.
    """
    moves = " and ".join(
        f"{format_number(o.mean, posterior.sd, 3)} with {how}" for how, o in others.items()
    )
    finding = (
        f"The mean of {name}, {format_number(posterior.mean, posterior.sd, 3)}, becomes {moves}."
    )
    shift = max(abs(other.mean - posterior.mean) for other in others.values())
    robust = shift <= NOTABLE_SHIFT * posterior.sd + 1e-9 * abs(posterior.mean)
    return FitCheck.from_test(
        "prior sensitivity", robust, finding, "The answer depends on the prior."
    )


def check_outliers(scores: Array, what: str, cause: str, count: float | None = None) -> FitCheck:
    """Return whether the largest score is plausible.

    Args:
        scores: They should be standard normal.
        what: A noun for one value.
        cause: The sentence if it is not.
        count: The number of values whose extremes they include.
    """
    if (count := count or len(scores)) < 4:
        return FitCheck.from_skipped_test("outliers", "There are too few values to tell.")
    farthest = np.abs(scores).max()
    likely = 2 * count * special.ndtr(-farthest) >= SIGNIFICANCE_LEVEL
    finding = f"The farthest {what} is as rare as one {farthest:.1f} sd out."
    return FitCheck.from_misfit_test("outliers", likely, finding, cause)


def check_highest_unit(
    unit: str, unit_count: int, weights: Array, log_likelihoods: Array, tails: Array
) -> FitCheck:
    """Test whether the highest unit of a hierarchy is an outlier, given all the other units.

    Args:
        unit: What a unit is called.
        unit_count: The number of units.
        weights: The posterior mass of each node of the population's parameters.
        log_likelihoods: That of the unit's count, at each node.
        tails: The probability of a count at least as high, at each node.

    Returns:
        The fit check.
    """
    tail = special.softmax(np.log(weights) - log_likelihoods) @ tails
    cause = f"The highest {unit} stands apart from the others, so pooling pulls it down too far."
    # `check_outliers` is two-sided, and only the upper tail is tested here.
    score = special.ndtri(np.clip(tail / 2, 1e-300, 0.5))
    return check_outliers(np.array([score]), unit, cause, unit_count)


def check_distribution(
    name: str, below: Array, upto: Array, frequencies: Array, cause: str
) -> FitCheck:
    """Test a fitted distribution, by Kolmogorov's statistic, its ranks' harmonics and its tails.

    The tests err towards passing, since the distribution was fitted to these values.

    Args:
        name: The name of the check.
        below: The fitted P(X < x) of the distinct values, in increasing order.
        upto: Their fitted P(X <= x).
        frequencies: How often each value occurs.
        cause: The sentence that says what a failure means.

    Returns:
        The fit check.
    """
    count = frequencies.sum()
    cumulative = frequencies.cumsum() / count
    gap = max((below - cumulative + frequencies / count).max(), (cumulative - upto).max())
    # Rayleigh's test, with each value spread evenly over its step of the CDF.
    powers = [
        abs((frequencies * np.sinc(k * (upto - below))) @ np.exp(1j * np.pi * k * (below + upto)))
        ** 2
        for k in HARMONICS
    ]
    widths = np.maximum(upto - below, 1e-12)
    outside = np.array([TAIL_MASS / 2 - below, upto - 1 + TAIL_MASS / 2]) / widths
    in_tails = frequencies @ outside.clip(0, 1).sum(axis=0)
    tail_score = (in_tails - TAIL_MASS * count) / np.sqrt(count * TAIL_MASS * (1 - TAIL_MASS))
    p_values = (
        4 * special.ndtr(-abs(tail_score)),
        special.kolmogorov(gap * np.sqrt(count)),
        len(HARMONICS) * np.exp(-max(powers) / count),
    )
    finding = f"The CDF of the {count:,.0f} values is within {gap:.2g} of the fitted one."
    return FitCheck.from_misfit_test(name, min(p_values) >= ADJUSTMENT_LEVEL, finding, cause)


def format_marginal(marginal: Marginal, prob: float, unit: str = "") -> str:
    """Return the mean and the interval; the median, where the tail is long.

    Args:
        marginal: The posterior of one parameter.
        prob: The mass of the equal-tailed interval.
        unit: Follows the estimate.
    """
    interval = marginal.credible_interval(prob)
    is_informative = np.isfinite(marginal.mean) and not marginal.sd > interval[1] - interval[0] > 0
    return format_estimate(
        marginal.mean if is_informative else float(marginal.quantile(0.5)), interval, prob, unit
    )
