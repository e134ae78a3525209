"""Tests of what a normal linear model assumes of its errors. Each returns a p-value."""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.families.design import Design

MIN_DEGREES_OF_FREEDOM = 5  # residual degrees of freedom, below which nothing is tested


def compute_serial_p_value(design: Design) -> tuple[float, float]:
    """Return the p-value of positive autocorrelation, and the lag-1 correlation.

    The statistic's mean and variance given the predictors are those of Durbin and Watson (1950).

    Args:
        design: The predictors and the response.
    """
    if (
        design.time_order is None
        or (degrees_of_freedom := design.degrees_of_freedom) < MIN_DEGREES_OF_FREEDOM
    ):
        return 1.0, 0.0
    basis, errors = (x[design.time_order] for x in (design.orthonormal_columns, design.residuals))
    correlation = float(errors[1:] @ errors[:-1] / (errors @ errors))
    padded = np.pad(basis, [(1, 1), (0, 0)])
    neighbours = (padded[2:] + padded[:-2]) / 2
    projected = basis.T @ neighbours
    trace = -np.trace(projected)
    squares = (len(errors) - 1) / 2 - 2 * np.sum(neighbours**2) + np.sum(projected**2)
    variance = (
        2
        * (squares - trace**2 / degrees_of_freedom)
        / (degrees_of_freedom * (degrees_of_freedom + 2))
    )
    return float(
        special.ndtr((trace / degrees_of_freedom - correlation) / np.sqrt(variance))
    ), correlation


def compute_outlier_p_value(design: Design) -> tuple[float, float]:
    """Test the largest externally studentised residual, with Bonferroni's correction.

    Args:
        design: The predictors and the response.

    Returns:
        The p-value, and that residual.
    """
    if (degrees_of_freedom := design.degrees_of_freedom - 1) < 2:
        return 1.0, 0.0
    is_testable = design.leverages < 1 - 1e-6
    square = np.max(design.residuals[is_testable] ** 2 / (1 - design.leverages[is_testable]))
    residual = float(
        np.sqrt(square * degrees_of_freedom / max(design.degrees_of_freedom - square, 1e-12))
    )
    return float(2 * design.row_count * special.stdtr(degrees_of_freedom, -residual)), residual


def compute_added_term_p_values(design: Design, candidates: Array) -> Array:
    """Return the p-value of each candidate as one more predictor.

    Args:
        design: The predictors and the response.
        candidates: Shape (n, m).
    """
    basis, weights = design.orthonormal_columns, design.weights
    remainders = candidates - basis @ ((basis.T * weights) @ candidates)
    norms = weights @ remainders**2
    is_new = norms > 1e-10 * (weights @ candidates**2)
    explained = ((weights * design.residuals) @ remainders) ** 2 / np.where(is_new, norms, np.inf)
    degrees_of_freedom = design.degrees_of_freedom - 1
    scores = np.sqrt(
        explained * degrees_of_freedom / np.maximum(design.degrees_of_freedom - explained, 1e-12)
    )
    return np.asarray(2 * special.stdtr(degrees_of_freedom, -scores))


def compute_variance_p_value(design: Design) -> float:
    """Return the p-value of squared residuals that follow the fit or a predictor (Koenker 1981).

    Args:
        design: The predictors and the response.
    """
    if design.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM or len(design.names) == 1:
        return 1.0
    weights, count = design.weights, design.row_count
    columns = standardise_columns(
        design, np.column_stack([design.x @ design.estimate, design.x[:, 2:], design.leverages])
    )
    squares = design.residuals**2 / np.maximum(1 - design.leverages, 1e-6)
    scores = (
        (weights * standardise_columns(design, squares[:, None])[:, 0]) @ columns / np.sqrt(count)
    )
    return float(2 * len(scores) * special.ndtr(-np.abs(scores).max()))


def standardise_columns(design: Design, columns: Array) -> Array:
    """Return `columns` with weighted mean 0 and sd 1; a constant column becomes 0.

    Args:
        design: The predictors and the response.
        columns: Shape (n, m).
    """
    centred = columns - design.weights @ columns / design.row_count
    sds = np.sqrt(design.weights @ centred**2 / design.row_count)
    return np.asarray(centred / np.where(sds > 1e-12 * np.abs(columns).max(axis=0), sds, np.inf))
