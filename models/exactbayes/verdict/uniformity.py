"""Tests that the ranks of draws under the reference are uniform, and a bound on their CDF error.

Method: Neyman's (1937) smooth tests, on the normal scores and Legendre polynomials of the ranks,
and binomial tests of the two tails. Standard errors allow for autocorrelation and for the
reference's own Monte Carlo error. All parameters are tested as arrays.

The bound is the largest distance of the ranks' ECDF from the uniform CDF, plus 3 standard errors
there and the reference's error. It assumes that the chains have mixed.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, Real
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.autocorrelation import (
    compute_block_means,
    estimate_variance_of_mean,
    get_block_size,
)
from exactbayes.verdict.findings import Finding
from exactbayes.verdict.findings import FindingCode as Code

TAIL_PROBABILITY = 0.01
COARSE_TAIL_PROBABILITY = 0.05
COARSE_REFERENCE_ESS = 6_000  # a reference with less knows too little of its last 1%
MAX_SEPARATE_PARAMETERS = 12  # with more, their sums are tested too
BAND_CELL_COUNT = 32
BAND_WIDTH = 3.0  # standard errors
SCORE_PER_CDF_ERROR = 5.0  # the most that a CDF error can move a test function's mean, per unit
CODES = (
    Code.LOCATION,
    Code.SCALE,
    Code.SPREAD,
    Code.SKEWNESS,
    Code.KURTOSIS,
    Code.LOWER_TAIL,
    Code.UPPER_TAIL,
)


def run_uniformity_tests(
    names: Sequence[str], ranks: Array, exact: ExactPosterior
) -> list[Finding]:
    """Return seven findings for each parameter.

    Args:
        names: The parameters.
        ranks: Theirs, shape (parameters, chains, draws).
        exact: The posterior under which they were ranked.
    """
    tolerance, draw_count = get_numerical_tolerance(exact), ranks[0].size
    reference_ess = np.array([exact.marginal(name).effective_size for name in names])
    tail = np.where(reference_ess < COARSE_REFERENCE_ESS, COARSE_TAIL_PROBABILITY, TAIL_PROBABILITY)
    z, limit = special.ndtri(ranks.clip(1e-5, 1 - 1e-5)), tail[:, None, None]
    in_tails = np.array([ranks < limit, ranks > 1 - limit])
    tail_scores = (in_tails - limit) / np.sqrt(limit * (1 - limit))
    series = np.array([z, (z * z - 1) / 2**0.5, *compute_legendre_scores(ranks)[1:], *tail_scores])
    p_values, scores, times = run_mean_tests(series, tolerance, reference_ess)

    # Tail counts are too skewed for a t-test. A chain that has seldom been in a tail also
    # underrates how long it stays there, so the time is at least that of the bulk.
    time = np.maximum(times[-2:], times[:2].max(axis=0)) + draw_count / reference_ess
    hits = in_tails.sum(axis=(2, 3)) / time
    misses = np.maximum(draw_count / time - hits, 1e-9)
    too_few = special.betainc(misses, hits + 1, 1 - np.maximum(tail - tolerance, 0))
    # A reference errs by missing mass in a tail, which its own spread does not show.
    too_many = special.betainc(np.maximum(hits, 1e-9), misses + 1, tail + exact.cdf_error)
    p_values[-2:] = np.minimum(2 * np.minimum(too_few, too_many), 1)
    rows = zip(names, scores.T.tolist(), p_values.T.tolist(), tail.tolist(), strict=True)
    return [
        Finding(code, (name,), score, p_value, details={"tail": probability})
        for name, row_scores, row_p_values, probability in rows
        for code, score, p_value in zip(CODES, row_scores, row_p_values, strict=True)
    ]


def run_pooled_tests(ranks: Sequence[Array], exact: ExactPosterior) -> list[Finding]:
    """Return tests of a shift and a spread that are too small to see in any one parameter.

    Args:
        ranks: Of each parameter, shape (chains, draws).
        exact: The posterior under which they were ranked.
    """
    if len(ranks) <= MAX_SEPARATE_PARAMETERS:
        return []
    pooled = np.zeros((2, *ranks[0].shape))
    for values in ranks:
        pooled[0] += values
        pooled[1] += values * values
    # These are the sums of the Legendre scores of degrees 1 and 2.
    count = len(ranks)
    sums = np.array(
        [3**0.5 * (2 * pooled[0] - count), 5**0.5 * (6 * (pooled[1] - pooled[0]) + count)]
    )
    tolerance = get_numerical_tolerance(exact) * np.sqrt(count)
    p_values, scores, _ = run_mean_tests(sums / np.sqrt(count), tolerance, exact.effective_size)
    codes = Code.POOLED_LOCATION, Code.POOLED_SPREAD
    return [
        Finding(code, (), *pair)
        for code, *pair in zip(codes, scores.tolist(), p_values.tolist(), strict=True)
    ]


def get_numerical_tolerance(exact: ExactPosterior) -> float:
    """Return the CDF difference that a grid's error could explain.

    Random errors widen tests instead.

    Args:
        exact: The posterior.
    """
    return exact.cdf_error if exact.is_exact else 0.0


def compute_legendre_scores(ranks: Array) -> list[Array]:
    """Return the polynomials of degrees 1 to 4, with mean 0 and variance 1 under uniformity.

    Args:
        ranks: Values from 0 to 1, of any shape.
    """
    x = 2 * ranks - 1
    square = x * x
    return [
        3**0.5 * x,
        5**0.5 * (1.5 * square - 0.5),
        7**0.5 * x * (2.5 * square - 1.5),
        3 * ((4.375 * square - 3.75) * square + 0.375),
    ]


def run_mean_tests(
    series: Array, tolerance: float, reference_ess: Real
) -> tuple[Array, Array, Array]:
    """Test that series have mean 0, where their variance should be 1.

    Args:
        series: Shape (..., chains, draws).
        tolerance: The CDF error that is not counted.
        reference_ess: The mean of 0 is known only as well as from so many independent draws.

    Returns:
        The p-values, the signed z scores and the autocorrelation times, each of shape (...).
    """
    flat = series.reshape(*series.shape[:-2], -1)
    count, means = flat.shape[-1], flat.mean(axis=-1)
    variances = np.einsum("...n,...n->...", flat, flat) / count - means**2
    squared_errors, degrees_of_freedom = estimate_variance_of_mean(compute_block_means(series))
    times = np.maximum(count * squared_errors / np.maximum(variances, 1e-12), 1)
    errors = np.sqrt(np.maximum(variances, 1) * (times / count + 1 / reference_ess))
    scores = (np.abs(means) - SCORE_PER_CDF_ERROR * tolerance).clip(0) / errors
    return 2 * special.stdtr(degrees_of_freedom, -scores), np.copysign(scores, means), times


def compute_ecdf_band(ranks: Array) -> tuple[Array, Array]:
    """Return evenly spaced probabilities, and the Monte Carlo margin of the ranks' ECDF at each.

    Args:
        ranks: Shape (..., chains, draws). The margins have shape (..., probabilities).
    """
    chains, draws = ranks.shape[-2:]
    size = get_block_size(draws)
    cells = np.minimum(ranks[..., draws % size :] * BAND_CELL_COUNT, BAND_CELL_COUNT - 1)
    cells = cells.astype(int).reshape(-1, size)
    cells += BAND_CELL_COUNT * np.arange(len(cells))[:, None]
    counts = np.bincount(cells.ravel(), minlength=BAND_CELL_COUNT * len(cells))
    fractions = counts.reshape(*ranks.shape[:-1], -1, BAND_CELL_COUNT).cumsum(axis=-1) / size
    measured = estimate_variance_of_mean(np.moveaxis(fractions, -1, -3).astype(np.float32))[0]
    measured = np.concatenate([np.zeros_like(measured[..., :1]), measured], axis=-1)
    probabilities = np.linspace(0, 1, BAND_CELL_COUNT + 1)
    variances = np.maximum(measured, probabilities * (1 - probabilities) / (chains * draws))
    return probabilities, BAND_WIDTH * np.sqrt(variances)


def bound_cdf_errors(ranks: Array, exact: ExactPosterior) -> list[float]:
    """Return the largest distance between each ECDF and the exact CDF, plus the errors of both.

    Args:
        ranks: Shape (parameters, chains, draws).
        exact: The posterior under which they were ranked.
    """
    ordered = np.sort(ranks.reshape(len(ranks), -1))
    count = ordered.shape[1]
    distances = np.abs((np.arange(count) + 0.5) / count - ordered) + 0.5 / count
    probabilities, margins = compute_ecdf_band(ranks)
    margins = (np.add if exact.is_exact else np.hypot)(margins, exact.cdf_error)
    rows = zip(ordered, distances, margins, strict=True)
    return [min(1.0, float((d + np.interp(x, probabilities, m)).max())) for x, d, m in rows]
