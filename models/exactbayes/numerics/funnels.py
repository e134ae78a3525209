"""Detect a funnel: a coordinate on which the curvature along others depends."""

import numpy as np

from exactbayes.common.arrays import Array


def compute_funnel_slopes(points: Array, gradients: Array) -> Array:
    """Return the change in the log size of each gradient for one sd of each coordinate.

    Args:
        points: Draws of a density, shape (n, d).
        gradients: Of its log at those points, shape (n, d).

    Returns:
        Shape (d, d), by coordinate and then gradient. The diagonal is 0.
    """
    scores = (points - points.mean(axis=0)) / points.std(axis=0)
    log_sizes = np.log(np.abs(gradients) + 1e-3 * np.median(np.abs(gradients), axis=0) + 1e-300)
    return np.asarray(scores.T @ log_sizes / len(points) * (1 - np.eye(points.shape[1])))
