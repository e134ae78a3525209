"""A reference for a model that is close to Gaussian given a few hyperparameters.

Several partitions of the variables are tried, and the one whose pilot weights vary least is kept.
The field is integrated out as in `integration/marginalisation/latent_field.py`, and the
hyperparameters by adaptive importance sampling.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.deadline import require_time_left
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.posterior import ExactPosterior, Method
from exactbayes.integration.importance.estimator import estimate_posterior
from exactbayes.integration.importance.target import (
    GRADIENT_COST,
    MAX_PARETO_K,
    ImportanceTarget,
    choose_fallback_tolerance,
)
from exactbayes.integration.marginalisation.latent_audit import has_heavy_tails, require_one_mode
from exactbayes.integration.marginalisation.latent_field import (
    PARTICLE_COUNT,
    LatentField,
    Partition,
)
from exactbayes.integration.marginalisation.latent_tuning import (
    NEGLIGIBLE_VARIANCE,
    build_latent_field,
    fit_schedule,
    fit_sensitivities,
    fit_tilt,
    move_centre,
)
from exactbayes.numerics.modes import Mode, find_modes
from exactbayes.reference.annealed import MAX_DENSE_PARAMETERS
from exactbayes.reference.mode_search import explore_modes
from exactbayes.reference.protocol import MAX_SMALL_MODEL_SIZE, ReferenceMethod

MAX_PARAMETERS = 25_000  # probing the Hessian takes a gradient for each
MAX_HYPERPARAMETERS = 45
# Each partition takes the bounded variables up to one size, and all variables up to another.
PARTITION_SIZES = (
    (10, 0),
    (10, 2),
    (2, 0),
    (10, 12),
    (MAX_HYPERPARAMETERS, 0),
    (MAX_HYPERPARAMETERS, 2),
)
GOOD_VARIANCE = 1.5  # of the log weights; no other partition is tried below it
HYPERPARAMETER_PENALTY = 0.1  # on that variance, for the square of their number
MAX_GAUSSIAN_PENALTY = (
    10.0  # an exactly Gaussian field takes one Newton step, so many are affordable
)
MAX_PREFERRED_COST = 18.0  # their sum
MAX_FALLBACK_COST = 60.0  # the same, after annealing has failed
MIN_POINT_COUNT = 1_024
MAX_ITERATIONS = 25  # Newton steps in the hyperparameters
AUDITED_POINT_COUNT = 6  # from each of the prior, the trace and the symmetric points


@dataclass(frozen=True)
class Selection:
    """The best of the partitions.

    Attributes:
        field: Its proposal; or the last failure, if no partition has one.
        cost: The variance of its log weights, plus a penalty on its hyperparameters.
    """

    field: LatentField | IntegrationError
    cost: float


class LatentGaussianMethod(ReferenceMethod):
    """A sparse Laplace approximation of the field as the proposal, corrected by weights."""

    name = "latent"

    @property
    @override
    def is_applicable(self) -> bool:
        return 1 < self.target.size <= MAX_PARAMETERS and self.is_differentiable

    @property
    @override
    def is_preferred(self) -> bool:
        if self.target.size <= MAX_SMALL_MODEL_SIZE:
            return False
        # Annealing from a dense Gaussian is quicker than a poor partition.
        return self.target.size > MAX_DENSE_PARAMETERS or self._selection.cost < MAX_PREFERRED_COST

    @override
    def is_ruled_out(self, failures: Mapping[Method, FailureCause]) -> bool:
        # With so many hyperparameters, it would fail as the other method has.
        limit = MAX_PREFERRED_COST if "importance" in failures else MAX_FALLBACK_COST
        return bool({"importance", "annealed"} & set(failures)) and self._selection.cost >= limit

    @override
    def compute_posterior(self) -> ExactPosterior:
        return estimate_posterior(self._build_importance_target(), self.accuracy)

    def try_importance_target(self) -> ImportanceTarget | None:
        """Return the density of the hyperparameters; None if the model has no such field."""
        with suppress(IntegrationError):
            if self.is_applicable and self._selection.cost < MAX_PREFERRED_COST:
                return self._build_importance_target()
        require_time_left()
        return None

    def _build_importance_target(self) -> ImportanceTarget:
        target = self.target
        if isinstance(field := self._selection.field, IntegrationError):
            raise field
        points = self.search_points.select_coordinates(field.partition.hyper_indices)
        field = fit_sensitivities(field, self._find_mode(field))
        points, structure = replace(points, initial=field.centre), field.structure
        fit_cost = (
            2 * structure.colour_count + 6
        ) * GRADIENT_COST * target.cost + structure.entry_count
        exploration = explore_modes(field.approximate_log_marginal, points, fit_cost)
        field = fit_tilt(fit_sensitivities(field, exploration.modes[0]))[0]
        require_one_mode(field, *self._select_audit_starts(field))
        field = fit_schedule(field, exploration.modes[0], has_heavy_tails(field))

        def evaluate(hypers: Array, rng: np.random.Generator) -> tuple[Array, Array]:
            log_weights, rows = field.draw_weighted_points(hypers, rng)
            rows = np.where((log_weights > -np.inf)[..., None], rows, target.initial)
            values = target.compute_recorded_values(rows.reshape(-1, target.size))
            return log_weights, values.reshape(len(values), -1, PARTICLE_COUNT)

        gradient_count = field.particle_count * field.schedule.gradient_count
        return ImportanceTarget(
            log_density=field.approximate_log_marginal,
            evaluate=evaluate,
            method=self.name,
            names=target.recorded_labels,
            draws_per_point=PARTICLE_COUNT,
            density_cost=fit_cost
            + gradient_count * (GRADIENT_COST * target.cost + structure.entry_count / 4),
            fallback_cdf_tolerance=choose_fallback_tolerance(self.search_points.posterior_draws),
            cost_budget_multiplier=1.0,
            min_point_count=MIN_POINT_COUNT,
            max_cost=np.inf,
            max_pareto_k=MAX_PARETO_K,
            modes=exploration.modes,
            prior_points=points.prior[:40],
            posterior_draws=points.posterior_draws[:100],
            audit_points=exploration.points[:32],
            audit_log_masses=exploration.log_masses[:32],
        )

    def _prepare_gradient(self) -> None:
        function, points = self.target.graph.batch_gradient, self.search_points
        if self.target.size > MAX_SMALL_MODEL_SIZE:
            function.use_compiled_code()
        else:
            function.verify(
                self.target.data,
                np.vstack([points.initial + 0.1, points.posterior_draws[:2], points.prior[:2]]),
            )

    def _generate_partitions(self) -> Iterator[tuple[Partition, list[Array]]]:
        """Yield each distinct partition, with the indices in the field of each latent variable."""
        graph, seen = self.target.graph, set()
        transforms = [graph.model.rvs_to_transforms[rv] for rv in graph.variables]
        is_bounded = np.array([x is not None and x.name != "zerosum" for x in transforms])
        for bounded_size, any_size in PARTITION_SIZES:
            is_hyper = np.less_equal(graph.sizes, np.where(is_bounded, bounded_size, any_size))
            mask = np.repeat(is_hyper, graph.sizes)
            if mask.all() or mask.sum() > MAX_HYPERPARAMETERS or is_hyper.tobytes() in seen:
                continue
            seen.add(is_hyper.tobytes())
            shapes = [shape for shape, flag in zip(graph.shapes, is_hyper, strict=True) if not flag]
            parts = np.split(
                np.arange(np.sum(~mask)), np.cumsum(np.compress(~is_hyper, graph.sizes))[:-1]
            )
            blocks = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
            yield (
                Partition(
                    self.target.compute_gradients, np.flatnonzero(mask), np.flatnonzero(~mask)
                ),
                blocks,
            )

    @cached_property
    def _selection(self) -> Selection:
        self._prepare_gradient()
        draws = self.search_points.posterior_draws
        point = np.median(draws, axis=0) if len(draws) else self.target.initial
        failure = IntegrationError(
            FailureCause.ASSUMPTION_VIOLATED, "the model has no latent field"
        )
        best = Selection(failure, np.inf)
        for partition, blocks in self._generate_partitions():
            hypers = point[partition.hyper_indices] if len(partition.hyper_indices) else np.zeros(1)
            penalty = HYPERPARAMETER_PENALTY * len(hypers) ** 2
            if min(penalty, MAX_GAUSSIAN_PENALTY) > best.cost:
                continue
            try:
                field = build_latent_field(partition, blocks, hypers, point)
                if not len(draws):
                    field = move_centre(field, self._find_mode(field).position)
                field, variance = fit_tilt(field)
            except IntegrationError as error:
                require_time_left()
                best = best if isinstance(best.field, LatentField) else Selection(error, np.inf)
                continue
            if variance < NEGLIGIBLE_VARIANCE and self.target.size > MAX_SMALL_MODEL_SIZE:
                penalty = min(penalty, MAX_GAUSSIAN_PENALTY)
            best = min(best, Selection(field, variance + penalty), key=lambda x: x.cost)
            if variance < GOOD_VARIANCE:
                break
        return best

    @staticmethod
    def _find_mode(field: LatentField) -> Mode:
        if modes := find_modes(
            field.approximate_log_marginal, field.centre[None], 0, MAX_ITERATIONS
        ):
            return modes[0]
        details = "the hyperparameters have no mode under Laplace's approximation"
        raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)

    def _select_audit_starts(self, field: LatentField) -> tuple[Array, Array]:
        """The prior's hyperparameters may have no mass, so its fields start at the centre."""
        partition, points = field.partition, self.search_points
        mode = partition.join(field.centre[None], field.start[None, None])[0]
        symmetric = points.generate_symmetric_points(mode)
        symmetric = symmetric[np.argsort(-self.target.batch_logp(symmetric))[:AUDITED_POINT_COUNT]]
        others = np.vstack(
            [
                points.prior[:AUDITED_POINT_COUNT],
                np.where(np.isnan(points.constants), mode, points.constants)[:AUDITED_POINT_COUNT],
            ]
        )
        others[:, partition.hyper_indices] = mode[partition.hyper_indices]
        starts = np.vstack([others, symmetric, points.posterior_draws[:AUDITED_POINT_COUNT]])
        hypers = (
            starts[:, partition.hyper_indices]
            if len(partition.hyper_indices)
            else np.zeros((len(starts), 1))
        )
        return hypers, partition.extract_fields(starts)
