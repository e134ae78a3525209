"""Fit a Gaussian to a density of any shape, by sequential Monte Carlo from the prior.

Method: adaptive tempering with resampling (Del Moral, Doucet and Jasra 2006), and Hamiltonian moves
whose metric is the population's covariance. It needs no mode, which a funnel lacks, and no trace.
It has no error estimate: the Gaussian is only where annealing starts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.exact.posterior import resample_indices
from exactbayes.integration.importance.annealing import (
    TRAJECTORY_ANGLE,
    Particles,
    compute_acceptance_rate,
    move_particles,
)
from exactbayes.integration.importance.proposal import temper_weights

type Gradient = Callable[[Array], tuple[Array, Array]]
"""Maps points (n, d) to log densities (n,) and gradients (n, d)."""

POPULATION_SIZE = 256
ESS_FRACTION = 0.5  # that each step along the path keeps
MAX_STEPS = 300
MOVES_PER_STEP = 2
FINAL_MOVE_COUNT = 24  # at the last temperature; the later half gives the moments
METRIC_INTERVAL = 6  # of those moves, after which the gradients refine the metric
MAX_LEAPFROG_COUNT = 8
TARGET_ACCEPTANCE_RATE = 0.75


@dataclass(frozen=True)
class Gaussian:
    """The distribution of `mean + factor @ z`, for a standard normal z.

    Attributes:
        mean: Shape (d,).
        factor: Lower triangular, shape (d, d).
    """

    mean: Array
    factor: Array

    @staticmethod
    def from_points(points: Array) -> "Gaussian":
        """Return their moments, with the correlations shrunk as far as noise explains them.

        Args:
            points: Shape (n, d).
        """
        sds = points.std(axis=0)
        scores = (points - points.mean(axis=0)) / sds
        correlations, identity = scores.T @ scores / len(points), np.eye(len(sds))
        noise = len(sds) ** 2 / len(points) / np.sum((correlations - identity) ** 2)
        shrinkage = np.clip(min(noise, 3 * len(sds) / len(points)) ** 2, 1e-6, 1)
        factor = np.linalg.cholesky(correlations + shrinkage * (identity - correlations))
        return Gaussian(points.mean(axis=0), sds[:, None] * factor)

    @staticmethod
    def from_gradients(points: Array, gradients: Array) -> "Gaussian":
        """Return their moments, with correlations that the gradients make far less noisy.

        The geometric mean of the points' covariance and the gradients' precision is exact for a
        Gaussian, however few the points, as in nutpie's adaptation of the mass matrix.

        Args:
            points: Draws of a density, shape (n, d), with n over d.
            gradients: Of its log at those points, shape (n, d).
        """
        sds = points.std(axis=0)
        root = np.linalg.cholesky(np.atleast_2d(np.cov((points / sds).T)))
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov((gradients * sds @ root).T)))
        root = root @ vectors * values**-0.25
        root *= (sds / np.linalg.norm(root, axis=1))[:, None]
        return Gaussian(points.mean(axis=0), np.linalg.cholesky(root @ root.T))

    @cached_property
    def _log_constant(self) -> float:
        return float(np.log(self.factor.diagonal() * np.sqrt(2 * np.pi)).sum())

    def transform(self, scores: Array) -> Array:
        """Return the points that have these standard scores.

        Args:
            scores: Shape (..., d).
        """
        return np.asarray(self.mean + scores @ self.factor.T)

    def standardise(self, points: Array) -> Array:
        """Return the standard scores of points.

        Args:
            points: Shape (n, d).
        """
        offsets = (points - self.mean).T
        return linalg.solve_triangular(self.factor, offsets, lower=True, check_finite=False).T

    def compute_log_ratio(self, compute_gradients: Gradient, scores: Array) -> tuple[Array, Array]:
        """Return the log of a density over this one, and its gradient along the scores.

        Args:
            compute_gradients: Of that density.
            scores: Shape (..., d).
        """
        flat = scores.reshape(-1, scores.shape[-1])
        values, gradients = compute_gradients(self.transform(flat))
        log_ratios = values + np.vecdot(flat, flat) / 2 + self._log_constant
        log_ratios = np.where(log_ratios < np.inf, log_ratios, -np.inf).reshape(scores.shape[:-1])
        return log_ratios, (gradients @ self.factor + flat).reshape(scores.shape)


def sample_by_tempering(
    compute_gradients: Gradient, location: Array, scale: Array, rng: np.random.Generator
) -> Array:
    """Return approximate draws of a density, shape (n, d).

    Args:
        compute_gradients: Of the density.
        location: Of the independent normals at which the path starts, shape (d,).
        scale: Their sds, shape (d,).
        rng: The random generator.

    Raises:
        IntegrationError: The path's end was not reached.
    """
    power, step_size = 0.0, TRAJECTORY_ANGLE / 4

    def compute_tempered_gradients(points: Array) -> tuple[Array, Array]:
        values, gradients = compute_gradients(points)
        scores = (points - location) / scale
        return (
            power * values - (1 - power) * np.vecdot(scores, scores) / 2,
            power * gradients - (1 - power) * scores / scale,
        )

    points = rng.normal(location, scale, (POPULATION_SIZE, len(location)))
    for _ in range(MAX_STEPS):
        update_step(f"tempering from the prior, at an inverse temperature of {power:.2g}")
        log_ratios = compute_gradients(points)[0] + (((points - location) / scale) ** 2).sum(1) / 2
        if (is_finite := np.isfinite(log_ratios)).sum() < POPULATION_SIZE / 8:
            break
        log_weights = (1 - power) * log_ratios[is_finite]
        weights, fraction = temper_weights(log_weights, ESS_FRACTION * is_finite.sum())
        power = 1.0 if fraction == 1 else power + fraction * (1 - power)
        points = points[is_finite][resample_indices(weights, POPULATION_SIZE, rng)]
        draws = [points]
        for move in range(FINAL_MOVE_COUNT if power == 1 else MOVES_PER_STEP):
            recent = np.vstack(draws[move // 2 :])
            if move and not move % METRIC_INTERVAL and len(recent) > 2 * len(location):
                metric = Gaussian.from_gradients(recent, compute_gradients(recent)[1])
            elif move < METRIC_INTERVAL:
                metric = Gaussian.from_points(recent)
            points, rate = _move_points(compute_tempered_gradients, points, metric, step_size, rng)
            step_size = min(step_size * np.exp(rate - TARGET_ACCEPTANCE_RATE), TRAJECTORY_ANGLE / 2)
            draws.append(points)
        if power == 1:
            return np.vstack(draws[-FINAL_MOVE_COUNT // 2 :])
    details = f"tempering from the prior stopped at an inverse temperature of {power:.2g}"
    raise IntegrationError(FailureCause.NOT_CONVERGED, details)


def _move_points(
    compute_gradients: Gradient,
    points: Array,
    metric: Gaussian,
    step_size: float,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    step_count = min(int(np.ceil(TRAJECTORY_ANGLE / step_size)), MAX_LEAPFROG_COUNT)

    def compute_log_ratio(scores: Array) -> tuple[Array, Array]:
        return metric.compute_log_ratio(compute_gradients, scores)

    def move_chunk(chunk: tuple[Array, np.random.Generator]) -> tuple[Array, float]:
        particles = Particles(chunk[0], *compute_log_ratio(chunk[0]))
        moved, errors = move_particles(
            compute_log_ratio, particles, 1, step_size, step_count, chunk[1]
        )
        return metric.transform(moved.scores), compute_acceptance_rate(errors)

    chunks = np.array_split(metric.standardise(points), 2)
    results = map_in_threads(move_chunk, list(zip(chunks, rng.spawn(2), strict=True)))
    return np.vstack([x for x, _ in results]), float(np.mean([rate for _, rate in results]))
