"""A reference by adaptive importance sampling of all parameters at once, for any structure."""

from collections.abc import Mapping
from typing import override

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import FailureCause
from exactbayes.exact.posterior import ExactPosterior, Method
from exactbayes.integration.importance.estimator import estimate_posterior
from exactbayes.integration.importance.target import ImportanceTarget, choose_fallback_tolerance
from exactbayes.numerics.funnels import compute_funnel_slopes
from exactbayes.reference.latent_gaussian import LatentGaussianMethod
from exactbayes.reference.mode_search import explore_modes
from exactbayes.reference.protocol import MAX_SMALL_MODEL_SIZE, ReferenceMethod

MAX_PARAMETERS = 120  # a dense mixture cannot be fitted to more
MIN_FUNNEL_SLOPE = 0.2  # of the log size of a gradient, for each sd of a scale
SAMPLING_BUDGET_MULTIPLIER = 4  # our own, longer runs are judged at a finer resolution


class ImportanceMethod(ReferenceMethod):
    """A mixture of Student-t distributions as the proposal."""

    name = "importance"

    @property
    @override
    def is_applicable(self) -> bool:
        return self.target.size <= MAX_PARAMETERS

    @property
    @override
    def is_preferred(self) -> bool:
        return self.target.size <= MAX_SMALL_MODEL_SIZE

    @override
    def is_ruled_out(self, failures: Mapping[Method, FailureCause]) -> bool:
        return failures.get("annealed") not in (None, FailureCause.TOO_MANY_MODES)

    @override
    def compute_posterior(self) -> ExactPosterior:
        target, points = self.target, self.search_points
        exploration = explore_modes(self._compute_log_density, points, target.cost)

        def evaluate(rows: Array, _: np.random.Generator) -> tuple[Array, Array]:
            values = self._compute_log_density(rows)
            is_possible = (values > -np.inf)[:, None]
            rows = np.where(is_possible, self._round_discrete(rows), exploration.modes[0].position)
            return values, target.compute_recorded_values(rows)[..., None]

        has_scales = self.is_preferred and bool(points.conditioning_indices)
        importance_target = ImportanceTarget(
            log_density=self._compute_log_density,
            evaluate=evaluate,
            names=target.recorded_labels,
            density_cost=target.cost,
            cost_budget_multiplier=1 if len(points.posterior_draws) else SAMPLING_BUDGET_MULTIPLIER,
            fallback_cdf_tolerance=choose_fallback_tolerance(points.posterior_draws),
            modes=exploration.modes,
            marginalise=self._marginalise_funnel if has_scales else None,
            prior_points=points.prior,
            posterior_draws=points.posterior_draws,
            audit_points=exploration.points,
            audit_log_masses=exploration.log_masses,
        )
        return estimate_posterior(importance_target, self.accuracy)

    def _marginalise_funnel(self, draws: Array, is_poor: bool) -> ImportanceTarget | None:
        """A mixture can fit a funnel well and yet miss its small scales, with no sign of it."""
        latent = LatentGaussianMethod(self.target, self.search_points, self.accuracy)
        if not latent.is_applicable:
            return None
        slopes = compute_funnel_slopes(draws, self.target.compute_gradients(draws)[1])
        has_funnel = (
            np.abs(slopes[self.search_points.conditioning_indices]).max() > MIN_FUNNEL_SLOPE
        )
        return latent.try_importance_target() if has_funnel or is_poor else None

    def _round_discrete(self, points: Array) -> Array:
        count = self.target.discrete_count
        return np.hstack([points[:, :count].round(), points[:, count:]]) if count else points

    def _compute_log_density(self, points: Array) -> Array:
        return self.target.batch_logp(self._round_discrete(points))
