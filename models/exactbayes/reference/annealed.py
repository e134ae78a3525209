"""A reference for a smooth posterior that is far from Gaussian, such as that of a horseshoe.

Method: tempering from the prior finds the posterior's moments without the trace (`smc.py`).
Annealed importance sampling then starts from that Gaussian (`annealing.py`).
Error: the spread of independent replicates, plus the mass that divergences show to be out of reach.
Assumptions: there is no centred funnel, and the Gaussian reaches every mode. The gradients test
the first; the trace and the model's symmetries test the second.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import override

import numpy as np

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.posterior import ExactPosterior, Method
from exactbayes.integration.importance.annealing import (
    AnnealedParticles,
    AnnealingSchedule,
    anneal_particles,
)
from exactbayes.integration.importance.annealing_schedule import (
    choose_schedule,
)
from exactbayes.integration.importance.estimator import estimate_posterior
from exactbayes.integration.importance.proposal import Proposal
from exactbayes.integration.importance.smc import Gaussian, sample_by_tempering
from exactbayes.integration.importance.target import (
    GRADIENT_COST,
    MAX_PARETO_K,
    MIN_PRIOR_POINTS,
    ImportanceTarget,
    choose_fallback_tolerance,
)
from exactbayes.numerics.funnels import compute_funnel_slopes
from exactbayes.numerics.modes import Mode
from exactbayes.reference.protocol import MAX_SMALL_MODEL_SIZE, ReferenceMethod

MAX_DENSE_PARAMETERS = 600  # the covariance is dense
PILOT_PARTICLE_COUNT = 128
MIN_TEMPERATURE_COUNT = 16
FINAL_DIVERGENCE_RATE = 0.002  # takes about half of the default error
UNCOVERED_MASS_PER_DIVERGENCE = 8.0  # over the divergence rate; 2 to 6 in funnels with known mass
MIN_PARTICLE_COUNT = 1_024
DRAWS_PER_PARTICLE = 32
CHUNK_SIZE = 256  # particles
DEFAULT_SCALE = 2.0  # of the first Gaussian, where the prior cannot be drawn from
MAX_FUNNEL_SLOPE = 0.22  # of the log size of a gradient, for each sd of a parent
AUDITED_POINT_COUNT = 4  # whose symmetric points are tested
AUDIT_LOG_DENSITY = 5.0  # below that of a typical draw; a lower point stands for no mass
MAX_AUDIT_DISTANCE = 1.5  # times that of the farthest draw, in the Gaussian's metric


class AnnealedMethod(ReferenceMethod):
    """Annealed importance sampling of all parameters at once."""

    name = "annealed"

    @property
    @override
    def is_applicable(self) -> bool:
        return self.target.size <= MAX_DENSE_PARAMETERS and self.is_differentiable

    @property
    @override
    def is_preferred(self) -> bool:
        return self.target.size > MAX_SMALL_MODEL_SIZE

    @override
    def is_ruled_out(self, failures: Mapping[Method, FailureCause]) -> bool:
        return FailureCause.TOO_MANY_MODES in failures.values()

    @override
    def compute_posterior(self) -> ExactPosterior:
        target, prior, rng = self.target, self.search_points.prior, np.random.default_rng(0)
        target.graph.batch_gradient.use_compiled_code()
        location, scale = target.initial, np.full(target.size, DEFAULT_SCALE)
        if len(prior) >= MIN_PRIOR_POINTS:
            proposal = Proposal.from_quantiles(prior)
            location, scale = proposal.locations[0], proposal.covariance_factors[0].diagonal()
        draws = sample_by_tempering(target.compute_gradients, location, scale, rng)
        gradients = target.compute_gradients(draws)[1]
        self._require_no_funnel(draws, gradients)
        base = Gaussian.from_gradients(draws, gradients)
        self._require_coverage(base, draws)
        rates: list[float] = []

        def run_pilot(schedule: AnnealingSchedule) -> list[AnnealedParticles]:
            schedule = replace(
                schedule, draw_count=min(schedule.temperature_count, DRAWS_PER_PARTICLE)
            )
            runs = self._anneal(base, schedule, PILOT_PARTICLE_COUNT, rng)
            rates[:] = [run.divergence_rate for run in runs]
            return runs

        schedule = choose_schedule(run_pilot, MIN_TEMPERATURE_COUNT, FINAL_DIVERGENCE_RATE)
        # The draws get about as many moves as the path did.
        thinning = max(1, round(schedule.temperature_count / DRAWS_PER_PARTICLE))
        schedule = replace(schedule, draw_count=DRAWS_PER_PARTICLE, thinning=thinning)
        importance_target = self._build_importance_target(base, schedule, rates)
        reserve = UNCOVERED_MASS_PER_DIVERGENCE * float(np.mean(rates))
        posterior = estimate_posterior(importance_target, self.accuracy, reserve)
        uncovered_mass = UNCOVERED_MASS_PER_DIVERGENCE * float(np.mean(rates))
        return replace(
            posterior,
            cdf_error=posterior.cdf_error + uncovered_mass - reserve,
            evidence_error=posterior.evidence_error + uncovered_mass,
        )

    def _anneal(
        self, base: Gaussian, schedule: AnnealingSchedule, count: int, rng: np.random.Generator
    ) -> list[AnnealedParticles]:
        compute_log_ratio = partial(base.compute_log_ratio, self.target.compute_gradients)
        scores = rng.standard_normal((count, 1, self.target.size))
        chunks = np.array_split(scores, 2 * int(np.ceil(count / CHUNK_SIZE / 2)))
        return map_in_threads(
            lambda pair: anneal_particles(compute_log_ratio, pair[0], schedule, pair[1]),
            list(zip(chunks, rng.spawn(len(chunks)), strict=True)),
        )

    def _require_no_funnel(self, draws: Array, gradients: Array) -> None:
        """Moves cannot enter a centred funnel, and the replicates would not show what they miss."""
        graph = self.target.graph
        blocks = np.split(np.arange(self.target.size), np.cumsum(graph.sizes)[:-1])
        indices = dict(zip(graph.variables, blocks, strict=True))
        slopes = np.abs(compute_funnel_slopes(draws, gradients))
        for rv in graph.variables:
            for parent in graph.find_parents(rv):
                if slopes[np.ix_(indices[parent], indices[rv])].max() > MAX_FUNNEL_SLOPE:
                    details = f"{rv.name} and {parent.name} form a funnel; use the non-centred form"
                    raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)

    def _require_coverage(self, base: Gaussian, draws: Array) -> None:
        """A point as high as the draws but far from them all shows a mode that tempering lost."""
        log_density, search_points = self.target.batch_logp, self.search_points
        values = log_density(draws)
        candidates = [(search_points.posterior_draws, np.quantile(values, 0.01))] + [
            (search_points.generate_symmetric_points(draws[k]), values[k])
            for k in range(AUDITED_POINT_COUNT)
        ]
        points = np.vstack([x[log_density(x) > y - AUDIT_LOG_DENSITY] for x, y in candidates])
        limit = MAX_AUDIT_DISTANCE * np.linalg.norm(base.standardise(draws), axis=1).max()
        if not (np.linalg.norm(base.standardise(points), axis=1) <= limit).all():
            details = (
                "the posterior has a mode or a funnel that tempering from the prior did not reach"
            )
            raise IntegrationError(FailureCause.TOO_MANY_MODES, details)

    def _build_importance_target(
        self, base: Gaussian, schedule: AnnealingSchedule, divergence_rates: list[float]
    ) -> ImportanceTarget:
        """Each batch appends its rate to `divergence_rates`."""
        target = self.target

        def evaluate(points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
            runs = self._anneal(base, schedule, len(points), rng)
            divergence_rates.extend(run.divergence_rate for run in runs)
            log_weights = np.vstack([run.log_weights for run in runs])
            draws = base.transform(np.hstack([run.draws[:, :, 0] for run in runs]).swapaxes(0, 1))
            draws = np.where((log_weights > -np.inf)[..., None], draws, base.mean)
            values = target.compute_recorded_values(draws.reshape(-1, target.size))
            log_weights = log_weights + compute_placeholder_log_density(points)[:, None]
            return (
                np.repeat(log_weights, DRAWS_PER_PARTICLE, axis=1),
                values.reshape(len(values), -1, DRAWS_PER_PARTICLE),
            )

        return ImportanceTarget(
            log_density=compute_placeholder_log_density,
            evaluate=evaluate,
            method=self.name,
            names=target.recorded_labels,
            draws_per_point=DRAWS_PER_PARTICLE,
            density_cost=schedule.gradient_count * (GRADIENT_COST * target.cost + target.size),
            fallback_cdf_tolerance=choose_fallback_tolerance(self.search_points.posterior_draws),
            cost_budget_multiplier=1.0,
            min_point_count=MIN_PARTICLE_COUNT,
            max_cost=np.inf,
            max_pareto_k=MAX_PARETO_K,
            modes=[Mode(np.zeros(1), np.eye(1), 0)],
            prior_points=np.empty((0, 1)),
            posterior_draws=np.empty((0, 1)),
        )


def compute_placeholder_log_density(points: Array) -> Array:
    """Return the density of one standard normal, which stands in for the outer coordinates.

    Args:
        points: Shape (n, 1).
    """
    return np.asarray(-(points[:, 0] ** 2 + np.log(2 * np.pi)) / 2)
