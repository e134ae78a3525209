"""Integrate out a latent field that is close to Gaussian, given its hyperparameters.

Method: at each value of the hyperparameters, a sparse Laplace approximation (Rue, Martino and
Chopin 2009) is the proposal. A linear term, the tilt, moves it from the field's mode towards its
mean (van Niekerk and Rue 2024). Antithetic draws from it are weighted by the true density, and
annealed where the weights would vary too much.

Estimator: the mean weight is unbiased for the marginal density of the hyperparameters, so the error
shows in the spread of the outer sampler's replicates. Nothing rests on the approximation.

Assumption: the field has one mode and light tails. `latent_audit.py` tests both.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.integration.importance.annealing import (
    AnnealedParticles,
    AnnealingSchedule,
    anneal_particles,
)
from exactbayes.numerics.laplace import LaplaceFit
from exactbayes.numerics.sparse_newton import SparseFit, fit_sparse_laplace
from exactbayes.numerics.sparsity import HessianStructure

type Gradient = Callable[[Array], tuple[Array, Array]]
"""Maps points (n, size) to log densities (n,) and gradients (n, size)."""

SMOOTH_TOLERANCE = 1e-3  # squared sds from the mode; the marginal is then smooth enough to maximise
PROPOSAL_TOLERANCE = 0.02  # the same for each coordinate, where only the efficiency depends on it
MAX_ITERATIONS = 12  # Hessians, from a predicted start
MAX_COLD_ITERATIONS = 80  # from any other
MAX_PREDICTED_SCORE = 4.0  # sds of the hyperparameters, beyond which a start is not extrapolated
CHUNK_ELEMENTS = 400_000
PARTICLE_COUNT = 8  # for each value of the hyperparameters; fewer if they give several draws each


@dataclass(frozen=True)
class Partition:
    """A split of a model's coordinates into hyperparameters and a field.

    Attributes:
        compute_full_gradients: Of the model.
        hyper_indices: In a point of the model. With none, one standard normal stands in.
        latent_indices: The others, in the field's order.
        differences: Maps the field to those coordinates, where they are the increments of a random
            walk; None if they are the field itself. Its determinant is 1.
    """

    compute_full_gradients: Gradient
    hyper_indices: Array
    latent_indices: Array
    differences: sparse.csr_array | None = None

    def reorder(self, order: Array) -> "Partition":
        """Return it with the field's coordinates permuted.

        Args:
            order: The old index of each.
        """
        differences = None if self.differences is None else self.differences[order][:, order]
        return replace(self, latent_indices=self.latent_indices[order], differences=differences)

    @cached_property
    def _positions(self) -> Array:
        return np.argsort(np.append(self.hyper_indices, self.latent_indices))

    def join(self, hypers: Array, fields: Array) -> Array:
        """Return points of the model, shape (k * n, size).

        Args:
            hypers: Shape (n, hyperparameters).
            fields: Shape (k, n, d).
        """
        values, count = fields.reshape(-1, fields.shape[-1]), len(self.hyper_indices)
        if self.differences is not None:
            values = values @ self.differences.T
        repeated = np.tile(hypers[:, :count], (len(fields), 1))
        return np.hstack([repeated, values]).take(self._positions, axis=1)

    def extract_fields(self, points: Array) -> Array:
        """Return the field of each point, shape (n, d).

        Args:
            points: Of the model, shape (n, size).
        """
        if self.differences is None:
            return points[:, self.latent_indices]
        order = np.argsort(self.latent_indices)  # in the model's order the matrix is triangular
        fields = spsolve_triangular(
            self.differences[order][:, order], points[:, self.latent_indices[order]].T
        )
        return np.asarray(fields.T[:, np.argsort(order)])

    def compute_gradients(self, hypers: Array, fields: Array) -> tuple[Array, Array]:
        """Return the log densities, shape (k, n), and their gradients along the field.

        Args:
            hypers: Shape (n, hyperparameters).
            fields: Shape (k, n, d).
        """
        values, gradients = self.compute_full_gradients(self.join(hypers, fields))
        values, gradients = (
            values.reshape(fields.shape[:2]),
            gradients.take(self.latent_indices, axis=1),
        )
        if self.differences is not None:
            gradients = gradients @ self.differences
        if not len(self.hyper_indices):
            values = values - (hypers[:, 0] ** 2 + np.log(2 * np.pi)) / 2
        return values, gradients.reshape(fields.shape)


@dataclass(frozen=True)
class LatentField:
    """The conditional proposal of a field of d coordinates.

    Attributes:
        partition: In the order of `structure`.
        structure: Of the field's Hessian.
        difference_steps: For that Hessian, shape (d,).
        tilt: The linear term that is added to the log density while it is maximised, shape (d,).
        centre: Typical hyperparameters, shape (h,).
        start: The field's mode there, shape (d,).
        whitening: Maps offsets from the centre to standard scores, shape (h, h).
        sensitivities: The mode's change for each of those scores, shape (h, d).
        schedule: Of the annealing.
    """

    partition: Partition
    structure: HessianStructure
    difference_steps: Array
    tilt: Array
    centre: Array
    start: Array
    whitening: Array
    sensitivities: Array
    schedule: AnnealingSchedule

    @property
    def particle_count(self) -> int:
        """For each value of the hyperparameters."""
        return PARTICLE_COUNT // self.schedule.draw_count

    def fit(
        self, hypers: Array, starts: Array | None = None, tolerance: float = SMOOTH_TOLERANCE
    ) -> tuple[SparseFit, Array]:
        """Return the tilted Laplace approximation at each row, and whether it converged.

        Args:
            hypers: Shape (n, h).
            starts: Initial fields, shape (n, d). Default: a linear prediction of the mode.
            tolerance: The squared distance from the mode, in sds, at which a Hessian is accepted.
        """

        def compute_gradients(rows: Array, fields: Array) -> tuple[Array, Array]:
            values, gradients = self.partition.compute_gradients(hypers[rows], fields)
            return values + (fields - self.start) @ self.tilt, gradients + self.tilt

        max_iterations = MAX_ITERATIONS if starts is None else MAX_COLD_ITERATIONS
        if starts is None:
            scores = (hypers - self.centre) @ self.whitening.T
            starts = (
                self.start
                + scores.clip(-MAX_PREDICTED_SCORE, MAX_PREDICTED_SCORE) @ self.sensitivities
            )
        fit, is_converged = fit_sparse_laplace(
            compute_gradients,
            starts,
            self.structure,
            self.difference_steps,
            tolerance,
            max_iterations,
        )
        return replace(
            fit, log_densities=fit.log_densities - (fit.modes - self.start) @ self.tilt
        ), is_converged

    def approximate_log_marginal(self, hypers: Array) -> Array:
        """Return Laplace's approximation of the hyperparameters' log density; it only guides.

        Args:
            hypers: Shape (n, h).
        """
        if not len(self.partition.hyper_indices):
            return np.asarray(
                self.central_fit.log_masses - (hypers[:, 0] ** 2 - self.centre**2) / 2
            )

        def approximate(chunk: Array) -> Array:
            fit, is_converged = self.fit(chunk)
            return np.where(is_converged, fit.log_masses, -np.inf)

        return (
            np.concatenate(map_in_threads(approximate, self.split_into_chunks(hypers)))
            if len(hypers)
            else np.empty(0)
        )

    def compute_log_ratio(
        self, hypers: Array, fit: SparseFit, scores: Array
    ) -> tuple[Array, Array]:
        """Return the log of the density over the proposal, less `fit.log_masses`, and its gradient.

        Args:
            hypers: Shape (n, h).
            fit: At those rows.
            scores: Standard scores of the field, shape (k, n, d).
        """
        values, gradients = self.partition.compute_gradients(hypers, fit.transform(scores))
        log_ratios = values - fit.log_densities + np.vecdot(scores, scores) / 2
        return np.where(log_ratios < np.inf, log_ratios, -np.inf), fit.factor.whiten_gradients(
            gradients
        ) + scores

    def anneal(
        self, hypers: Array, rng: np.random.Generator
    ) -> tuple[SparseFit, AnnealedParticles]:
        """Return the proposal at each row, and its weighted particles.

        Args:
            hypers: Shape (n, h).
            rng: The random generator.
        """
        if len(self.partition.hyper_indices):
            fit = self.fit(hypers, tolerance=PROPOSAL_TOLERANCE * len(self.start))[0]
        else:
            rows, fit = np.zeros(len(hypers), int), self.central_fit
            log_densities = fit.log_densities - (hypers[:, 0] ** 2 - self.centre**2) / 2
            fit = LaplaceFit(fit.modes[rows], log_densities, fit.factor.select_rows(rows))
        scores = rng.standard_normal((self.particle_count // 2, *fit.modes.shape))
        return fit, anneal_particles(
            lambda z: self.compute_log_ratio(hypers, fit, z),
            np.vstack([scores, -scores]),
            self.schedule,
            rng,
        )

    def draw_weighted_points(self, hypers: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Estimate the marginal density without bias.

        Args:
            hypers: Shape (n, h).
            rng: The random generator.

        Returns:
            Log weights of shape (n, PARTICLE_COUNT), whose exponentials have that density as their
            mean, and the model's points, shape (n, PARTICLE_COUNT, size).
        """

        def draw(chunk: tuple[Array, np.random.Generator]) -> tuple[Array, Array]:
            fit, particles = self.anneal(*chunk)
            fields = fit.transform(particles.draws.reshape(PARTICLE_COUNT, *fit.modes.shape))
            points = self.partition.join(chunk[0], fields).reshape(*fields.shape[:2], -1)
            log_weights = np.tile(particles.log_weights, (self.schedule.draw_count, 1))
            return (log_weights + fit.log_masses).T, points.swapaxes(0, 1)

        chunks = self.split_into_chunks(hypers)
        results = map_in_threads(draw, list(zip(chunks, rng.spawn(len(chunks)), strict=True)))
        log_weights, points = map(np.concatenate, zip(*results, strict=True))
        return log_weights, points

    def split_into_chunks(self, rows: Array) -> list[Array]:
        """Return batches that bound the memory of the Hessians and leave work for every thread.

        Args:
            rows: One for each fit.
        """
        structure = self.structure
        row_size = (
            len(self.start) * max(structure.colour_count, self.particle_count)
            + structure.entry_count
        )
        return np.array_split(
            rows,
            min(
                len(rows),
                max(
                    2 * (len(rows) * row_size > CHUNK_ELEMENTS / 10),
                    1 + len(rows) * row_size // CHUNK_ELEMENTS,
                ),
            ),
        )

    @cached_property
    def central_fit(self) -> SparseFit:
        """The approximation at `centre`."""
        return self.fit(self.centre[None])[0]
