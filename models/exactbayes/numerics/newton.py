"""The dense solver of the conditional Laplace approximation, from values of the density alone.

Method: Newton's method with a line search, on a batch of starts. Central differences are taken
along the axes of the current covariance estimate, so no scale needs to be known beforehand.
Negative curvature is replaced by its absolute value (Nocedal and Wright 2006, section 3.4).

A row stops when it falls far below the best of its batch, so its result can depend on the batch.
"""

from collections.abc import Sequence

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.numerics.laplace import DenseFactor, LaplaceFit

DIFFERENCE_STEP = 0.3  # in sds of the current estimate
STEP_LENGTHS = np.array([0, 1e-4, 3e-3, 0.05, 0.25, 0.6, 1, 2, 6, 30, 500])  # in Newton steps
MAX_STEP_LENGTH = 1e4  # in sds, so that the shortest trial stays near where the density is linear
MIN_GAIN = 1e-3  # in log density; a smaller one ends the iteration
MAX_LOG_RESCALING = 0.7  # of a Hessian eigenvalue, at which the scales have settled
EIGENVALUE_RANGE = 1e-2, 1e4  # limits one step's change of a scale to 10 up or 100 down
BOUNDARY_CURVATURE = 25.0  # narrows a stencil that left the support by 5 times
MIN_ITERATIONS = 10  # before a row can be abandoned
ABANDONED_LOG_DENSITY = 60.0  # below the best row, even at 10 times the last gain for each step


def fit_conditional_laplace(
    log_density: LogDensity,
    initial_points: Array,
    fixed_indices: Sequence[int],
    max_iterations: int,
    initial_factor: Array | None = None,
) -> LaplaceFit[DenseFactor]:
    """Maximise a log density over its free coordinates by Newton's method.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        initial_points: One initial point in each row, shape (n, d).
        fixed_indices: Indices of the coordinates that keep their initial values.
        max_iterations: Maximum number of Newton steps for each row.
        initial_factor: Initial covariance factor of the free coordinates. Default: identity.

    Returns:
        The approximation for each row.
    """

    def evaluate(points: Array) -> Array:
        values = log_density(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])
        return np.where(np.isfinite(values), values, -np.inf)

    points, values = initial_points.astype(float), evaluate(initial_points)
    free_indices = np.delete(np.arange(points.shape[1]), fixed_indices)
    factors = np.zeros((*points.shape, len(free_indices)))
    factors[:, free_indices] = (
        np.eye(len(free_indices)) if initial_factor is None else initial_factor
    )
    active = np.flatnonzero((values > -np.inf) & bool(len(free_indices)))
    for iteration in range(max_iterations):
        if not len(active):
            break
        previous = values[active]
        points[active], factors[active], values[active], is_converged = _take_newton_step(
            evaluate, points[active], factors[active], previous
        )
        projected = values[active] + 10 * (values[active] - previous) * (max_iterations - iteration)
        is_abandoned = projected < values.max() - ABANDONED_LOG_DENSITY
        active = active[~(is_converged | (is_abandoned & (iteration >= MIN_ITERATIONS)))]
    return LaplaceFit(points[:, free_indices], values, DenseFactor(factors[:, free_indices]))


def _take_newton_step(
    evaluate: LogDensity, points: Array, factors: Array, values: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the new points, factors and log densities, and which rows have converged."""
    size = factors.shape[2]
    i, j = np.triu_indices(size, 1)
    axes = DIFFERENCE_STEP * factors.swapaxes(1, 2)
    offsets = np.concatenate([axes, axes[:, i] + axes[:, j]], axis=1)
    forward, backward = evaluate(points[:, None] + np.stack([offsets, -offsets])) - values[:, None]
    gradient = (forward - backward)[:, :size] / (2 * DIFFERENCE_STEP)
    curvatures = -(forward + backward) / DIFFERENCE_STEP**2
    hessian = curvatures[:, :size, None] * np.eye(size)
    hessian[:, i, j] = hessian[:, j, i] = (
        curvatures[:, size:] - curvatures[:, i] - curvatures[:, j]
    ) / 2
    is_outside = ~np.isfinite(curvatures).all(axis=1)
    hessian[is_outside], gradient[is_outside] = BOUNDARY_CURVATURE * np.eye(size), 0

    eigenvalues, directions = np.linalg.eigh(hessian)
    eigenvalues = np.abs(eigenvalues).clip(EIGENVALUE_RANGE[0], None)
    lengths = np.einsum("nfe,nf->ne", directions, gradient) / eigenvalues
    lengths /= np.maximum(np.linalg.norm(lengths, axis=1, keepdims=True) / MAX_STEP_LENGTH, 1)
    step = np.einsum("nde,ne->nd", factors @ directions, lengths)
    trials = points[:, None] + STEP_LENGTHS[:, None] * step[:, None]
    trial_values = evaluate(trials)
    best = np.arange(len(points)), trial_values.argmax(axis=1)
    is_scaled = (np.abs(np.log(eigenvalues)) < MAX_LOG_RESCALING).all(axis=1)
    is_converged = (trial_values[best] - values < MIN_GAIN) & is_scaled
    scales = eigenvalues.clip(None, EIGENVALUE_RANGE[1]) ** -0.5
    return trials[best], factors @ directions * scales[:, None], trial_values[best], is_converged
