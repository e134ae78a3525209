"""The block-diagonal solver of the conditional Laplace approximation, for many small groups.

Method: a trust-region Newton iteration on all groups at once, by central differences. Each group
has up to three coordinates, for which explicit loops are faster than LAPACK.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import override

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.numerics.laplace import DenseFactor, LaplaceFit

type BlockLogDensity = Callable[[Array, Array], Array]
"""Maps row indices (n,) and points (trials, n, groups, d) to log densities (trials, n, groups)."""

MAX_ITERATIONS = 15
DIFFERENCE_STEP = 0.7  # in sds of the current estimate
INITIAL_TRUST_RADIUS = 1e3  # in sds
TRUST_RADIUS_RANGE = 0.05, 1e12
MAX_LOG_RESCALING = 0.7  # of a scale, at which the scales have settled
MAX_FINAL_STEP = 1.5  # in sds; a rule tolerates a mode that is somewhat off
BOUNDARY_CURVATURE_RANGE = 0.25, 25.0


@dataclass(frozen=True)
class TriangularFactor(DenseFactor):
    """Many small lower triangular covariance factors."""

    @property
    @override
    def log_determinants(self) -> Array:
        return np.asarray(np.log(np.abs(np.diagonal(self.matrices, 0, -2, -1))).sum(axis=-1))

    @override
    def multiply(self, scores: Array) -> Array:
        return _multiply_vectors(self.matrices, scores)

    @override
    def solve(self, offsets: Array) -> Array:
        columns: list[Array] = []
        for k in range(offsets.shape[-1]):
            known = sum(self.matrices[..., k, j] * column for j, column in enumerate(columns))
            columns.append((offsets[..., k] - known) / self.matrices[..., k, k])
        return np.stack(columns, axis=-1)


def fit_block_laplace(
    log_density: BlockLogDensity, initial_points: Array, initial_factors: Array
) -> LaplaceFit[TriangularFactor]:
    """Maximise the log density of each group, in each row.

    Args:
        log_density: Of each group.
        initial_points: Shape (rows, groups, d).
        initial_factors: Lower triangular; they broadcast to shape (rows, groups, d, d).

    Returns:
        The approximations, with a batch of shape (rows, groups).
    """
    x, size = initial_points.astype(float), initial_points.shape[2]
    factors = np.broadcast_to(initial_factors, (*x.shape, size)).copy()
    values = log_density(np.arange(len(x)), x[None])[0]
    radii = np.full(x.shape[:2], INITIAL_TRUST_RADIUS)
    rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    for _ in range(MAX_ITERATIONS):
        if not len(rows):
            break
        gradient, rescaling = _differentiate(
            log_density, rows, x[rows], factors[rows], values[rows]
        )
        factors[rows] = new_factors = _multiply_matrices(factors[rows], rescaling)
        step = _multiply_vectors(rescaling.swapaxes(-1, -2), gradient)
        length = np.sqrt(_multiply_vectors(step[..., None, :], step)[..., 0])
        fraction = np.minimum(1, radii[rows] / np.maximum(length, 1e-300))
        trials = x[rows] + fraction[..., None] * _multiply_vectors(new_factors, step)
        gain = log_density(rows, trials[None])[0] - values[rows]
        is_better = gain > 0
        x[rows] = np.where(is_better[..., None], trials, x[rows])
        values[rows] += np.where(is_better, gain, 0)
        radii[rows] = np.where(is_better, 4 * radii[rows], fraction * length / 4).clip(
            *TRUST_RADIUS_RANGE
        )
        # A step that gains exactly what it predicted shows a quadratic, whose mode it has reached.
        is_quadratic = np.abs(gain - length**2 / 2) < 1e-7 * (1 + length**2)
        is_scaled = np.all(
            [np.abs(np.log(rescaling[..., k, k])) < MAX_LOG_RESCALING for k in range(size)], axis=0
        )
        is_converged = is_quadratic & (is_scaled | (length > 1e-2))
        is_converged |= is_scaled & (fraction * length < MAX_FINAL_STEP)
        rows = rows[~is_converged.all(axis=1)]
    return LaplaceFit(x, values, TriangularFactor(factors))


def _differentiate(
    log_density: BlockLogDensity, rows: Array, x: Array, factors: Array, values: Array
) -> tuple[Array, Array]:
    """Return the gradient and the covariance's Cholesky factor, in the coordinates of `factors`."""
    size, axes = x.shape[2], np.moveaxis(factors, -1, 0)
    pairs = list(combinations(range(size), 2))
    offsets = DIFFERENCE_STEP * np.array([*axes, *(axes[i] + axes[j] for i, j in pairs)])
    forward, backward = np.split(
        log_density(rows, np.concatenate([x + offsets, x - offsets])) - values, 2
    )
    curvatures = -(forward + backward) / DIFFERENCE_STEP**2
    is_inside = np.isfinite(curvatures[:size])
    gradient = np.where(is_inside, (forward - backward)[:size] / (2 * DIFFERENCE_STEP), 0)
    gradient = np.moveaxis(gradient, 0, -1)
    # On a boundary of the support, the fall on the inner side gives the scale.
    one_sided = (np.maximum(forward, backward)[:size] / DIFFERENCE_STEP) ** 2
    one_sided = np.nan_to_num(one_sided, nan=np.inf).clip(*BOUNDARY_CURVATURE_RANGE)
    diagonal = np.where(is_inside, np.abs(curvatures[:size]).clip(1e-8), one_sided)
    if size == 1:
        return gradient, 1 / np.sqrt(diagonal[0, ..., None, None])
    hessian = np.moveaxis(diagonal, 0, -1)[..., None] * np.eye(size)
    for (i, j), curvature in zip(pairs, curvatures[size:], strict=True):
        limit = (1 - 1e-9 if size == 2 else 1 - 1e-6) * np.sqrt(diagonal[i] * diagonal[j])
        cross = np.nan_to_num((curvature - diagonal[i] - diagonal[j]) / 2, posinf=0, neginf=0)
        hessian[..., i, j] = hessian[..., j, i] = cross.clip(-limit, limit)
    return gradient, _compute_inverse_cholesky(hessian)


def _compute_inverse_cholesky(hessian: Array) -> Array:
    """Return a lower triangular L with L L' as the inverse of each matrix."""
    size, remainder = hessian.shape[-1], hessian.copy()
    factor = np.zeros_like(hessian) + np.eye(size)
    for k in reversed(range(size)):
        pivot = np.maximum(np.abs(remainder[..., k, k]), 1e-12 * hessian[..., k, k])[..., None]
        ratios = remainder[..., k, :k] / pivot
        remainder[..., :k, :k] -= ratios[..., :, None] * remainder[..., k, None, :k]
        factor[..., :k] -= factor[..., k, None] * ratios[..., None, :]
        factor[..., k] /= np.sqrt(pivot)
    return factor


def _multiply_vectors(matrices: Array, vectors: Array) -> Array:
    return _multiply_matrices(matrices, vectors[..., None])[..., 0]


def _multiply_matrices(a: Array, b: Array) -> Array:
    return reduce(np.add, (a[..., :, k, None] * b[..., None, k, :] for k in range(a.shape[-1])))
