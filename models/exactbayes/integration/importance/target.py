"""What the importance sampler is asked to integrate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.exact.posterior import Method
from exactbayes.integration.importance.power_transform import PowerTransform
from exactbayes.integration.importance.proposal import Proposal
from exactbayes.integration.importance.tail_transform import TailTransform
from exactbayes.numerics.modes import Mode, is_rounding_error

BASE_COST_BUDGET = 8e7  # points times `ImportanceTarget.cost`; about a second
MAX_COST_BUDGET = 4e9
MIN_POINTS = 2_048
GRADIENT_COST = 2.0  # in evaluations of the density
MAX_PARETO_K = 0.7  # Vehtari et al. (2024)
DEFENSIVE_WEIGHT = 0.04  # the fraction of the points that go to wide components
DEFENSIVE_DEGREES_OF_FREEDOM = 3
MIN_PRIOR_POINTS = 20  # for a component that covers the prior
OUTLIER_LOG_WEIGHT = 5.0  # above the 7/8 quantile; such a point is tested for rounding error
MAX_TESTED_OUTLIERS = 64
TRACE_CDF_TOLERANCE = 0.028  # enough to judge a given trace at its default resolution
SAMPLING_CDF_TOLERANCE = 0.01  # the same for our own, longer runs


def choose_fallback_tolerance(posterior_draws: Array) -> float:
    """Return the CDF error at which a costly reference may stop.

    Args:
        posterior_draws: Those of the given trace; none if the model is yet to be sampled.
    """
    return TRACE_CDF_TOLERANCE if len(posterior_draws) else SAMPLING_CDF_TOLERANCE


@dataclass(frozen=True, kw_only=True)
class ImportanceTarget:
    """A density over d coordinates, and the quantities whose marginals are required.

    Attributes:
        log_density: Guides the proposal. It may be an approximation of `evaluate`.
        evaluate: Maps n points to the log of unbiased estimates of the density, shape (n,) or
            (n, draws_per_point), and to the quantities, shape (names, n, draws_per_point).
        method: The name that the posterior gets.
        names: Of the quantities.
        draws_per_point: How many draws of any marginalised values each point has.
        density_cost: Of `evaluate` at one point, in terms of a normal likelihood.
        fallback_cdf_tolerance: The error at which to stop, where less would be costly.
        cost_budget_multiplier: How many times BASE_COST_BUDGET is not yet costly.
        min_point_count: Of the first estimate.
        max_cost: The budget of the estimate at the default `max_error`.
        max_pareto_k: Beyond it, the spread of the replicates is not trusted.
        modes: Largest mass first.
        marginalise: Maps approximate draws, and whether their proposal is poor, to the target with
            its latent values integrated out; or to None if there is no need, or no way.
        prior_points: Draws of the prior, shape (n, d).
        posterior_draws: Draws of the trace. They can point to mass, but never enter the estimate.
        audit_points: From the tempered search. They never enter the estimate either.
        audit_log_masses: The mass that each audit point stands for, on the scale of `log_density`.
    """

    log_density: LogDensity
    evaluate: Callable[[Array, np.random.Generator], tuple[Array, Array]]
    method: Method = "importance"
    names: Sequence[str]
    draws_per_point: int = 1
    density_cost: float
    fallback_cdf_tolerance: float = SAMPLING_CDF_TOLERANCE
    cost_budget_multiplier: float = 4
    min_point_count: int = MIN_POINTS
    max_cost: float = MAX_COST_BUDGET
    max_pareto_k: float = np.inf
    modes: Sequence[Mode]
    marginalise: Callable[[Array, bool], "ImportanceTarget | None"] | None = None
    prior_points: Array
    posterior_draws: Array
    audit_points: Array | None = None
    audit_log_masses: Array = field(default_factory=lambda: np.empty(0))

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.modes[0].position)

    @property
    def cost(self) -> float:
        """Of one point: to draw it, to weigh it and to tabulate its values."""
        return self.density_cost + 12 * self.size + 6 * len(self.names) * self.draws_per_point

    def add_defensive_components(self, proposal: Proposal) -> Proposal:
        """Return the proposal with wide components.

        Heavy tails bound the weights, and keep looking where the fit has seen nothing.

        Args:
            proposal: A Student-t mixture.
        """
        covariance_factors = proposal.covariance_factors * (1 + 1 / np.sqrt(self.size))
        heavy_tailed = Proposal.from_components(
            proposal.weights, proposal.locations, covariance_factors, DEFENSIVE_DEGREES_OF_FREEDOM
        )
        if len(self.prior_points) >= MIN_PRIOR_POINTS:
            heavy_tailed = heavy_tailed.mix_with(
                Proposal.from_quantiles(self.prior_points), 0.3 if self.size < 4 else 0.1
            )
        return proposal.mix_with(heavy_tailed, DEFENSIVE_WEIGHT)

    @cached_property
    def validation_points(self) -> tuple[Array, Array]:
        """The points of the trace and then the other search points, and their log densities."""
        points = np.vstack(
            [self.posterior_draws, self.prior_points, *(p.position for p in self.modes)]
        )
        return points, self.log_density(points)

    def find_uncovered_points(
        self, proposal: Proposal, log_normaliser: float, max_weight: float
    ) -> tuple[Array, Array]:
        """Find the audit points whose importance weights exceed `max_weight` times the mean.

        Args:
            proposal: A Student-t mixture.
            log_normaliser: The log of the total mass.
            max_weight: Relative to the mean weight.

        Returns:
            Those points, and the fraction of the mass that each stands for, largest first.
        """
        if self.audit_points is None or not len(self.audit_points):
            return self.prior_points[:0], np.empty(0)
        log_weights = self._audit_log_densities - proposal.log_density(self.audit_points)
        is_uncovered = log_weights - log_normaliser > np.log(max_weight)
        masses = np.exp(self.audit_log_masses[is_uncovered] - log_normaliser)
        return self.audit_points[is_uncovered], masses

    @cached_property
    def _audit_log_densities(self) -> Array:
        assert self.audit_points is not None
        return self.log_density(self.audit_points)

    def find_rounding_outliers(self, points: Array, log_weights: Array) -> Array:
        """Return the indices of the points whose outstanding weights are due to rounding alone.

        Args:
            points: Shape (n, d).
            log_weights: Of the points, shape (n,).
        """
        log_densities = np.where(np.isnan(log_weights), -np.inf, log_weights)
        rows = np.flatnonzero(
            log_densities > np.quantile(log_densities, 7 / 8, method="lower") + OUTLIER_LOG_WEIGHT
        )
        if len(rows := rows[np.argsort(-log_densities[rows])[:MAX_TESTED_OUTLIERS]]):
            logs = self.log_density(points[rows])
            rows = rows[is_rounding_error(self.log_density, points[rows], logs) | (logs == -np.inf)]
        return rows

    def reparameterise(self, transform: PowerTransform | TailTransform) -> "ImportanceTarget":
        """Return the target in other coordinates.

        Args:
            transform: From the present ones.
        """

        def log_density(points: Array) -> Array:
            old, log_jacobians = transform.apply_inverse(points)
            return self.log_density(old) + log_jacobians

        def evaluate(points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
            old, log_jacobians = transform.apply_inverse(points)
            logs, values = self.evaluate(old, rng)
            return (logs.T + log_jacobians).T, values

        return replace(
            self,
            log_density=log_density,
            evaluate=evaluate,
            modes=[replace(p, position=transform.apply(p.position[None])[0]) for p in self.modes],
            prior_points=transform.apply(self.prior_points),
            posterior_draws=transform.apply(self.posterior_draws),
            audit_points=None if self.audit_points is None else transform.apply(self.audit_points),
        )
