"""A reference by nested quadrature, with its two assumptions tested on the model's density.

The groups must be independent given the global parameters, and each group's rules must reach all of
its mass. A missed mode gets its own rule; any other failure leaves the model to another method.
"""

from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np

from exactbayes.common.arrays import Array, map_in_threads, split_into_chunks
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.importance.estimator import estimate_posterior
from exactbayes.integration.importance.target import ImportanceTarget, choose_fallback_tolerance
from exactbayes.integration.importance.tempering import TEMPERING_COST_BUDGET, Exploration
from exactbayes.integration.marginalisation.group_audit import GroupAudit, audit_groups
from exactbayes.integration.marginalisation.groups import DRAWS_PER_POINT, Groups
from exactbayes.reference.grid import MAX_GRID_PARAMETERS
from exactbayes.reference.hierarchy import (
    Hierarchy,
    find_hierarchy,
    has_independent_groups,
    has_same_groups,
)
from exactbayes.reference.mode_search import explore_modes
from exactbayes.reference.protocol import ReferenceMethod
from exactbayes.reference.search_points import SearchPoints

MAX_PREFERRED_EFFECTS = 2  # in a group; a rule over three has hundreds of nodes
MAX_PREFERRED_GLOBALS = 12  # beyond it the latent Gaussian method is quicker
MAX_SEARCH_RULE_INDEX = 3  # the search for modes needs no finer rule
COUPLED_GROUPS = "a term of the density couples the groups"
PILOT_SCALE = 1.2  # of the points at which the rule is chosen, in sds of the mode
PILOT_POINT_COUNT = 24
MAX_GROUP_MODES = 6
AUDITED_POINT_COUNT = 4  # values of the global parameters, from each source
CANDIDATE_COUNT = 8  # effects from the prior, and as many from the trace
TRIAL_PAIR_RANGE = 8, 200
INDEPENDENCE_POINT_RANGE = 200, 4_000


class NestedMethod(ReferenceMethod):
    """Quadrature over each group, and importance sampling of the global parameters."""

    name = "nested"

    @cached_property
    def _hierarchy(self) -> Hierarchy | None:
        if self.target.size <= MAX_GRID_PARAMETERS:
            return None
        points = self.search_points
        return find_hierarchy(self.target, np.vstack([points.initial, points.posterior_draws[:1]]))

    @property
    @override
    def is_applicable(self) -> bool:
        return self._hierarchy is not None

    @property
    @override
    def is_preferred(self) -> bool:
        hierarchy = self._hierarchy
        return hierarchy is not None and (
            hierarchy.effect_indices.shape[1] <= MAX_PREFERRED_EFFECTS
            and len(hierarchy.global_indices) <= MAX_PREFERRED_GLOBALS
        )

    @override
    def compute_posterior(self) -> ExactPosterior:
        assert self._hierarchy
        return self._integrate(self._hierarchy)

    def _integrate(self, hierarchy: Hierarchy) -> ExactPosterior:
        points = self.search_points.select_coordinates(hierarchy.global_indices)
        draws, rng = points.posterior_draws, np.random.default_rng(0)
        first = draws[0] if len(draws) else points.initial
        offsets = rng.normal(0, 0.1, (4, len(first))) * (
            np.arange(len(first)) >= points.discrete_count
        )
        groups = _create_groups(hierarchy).maximise_at(first)
        for _ in range(MAX_GROUP_MODES):
            groups = groups.select_rule(first + offsets)
            exploration = _explore_global_modes(hierarchy, groups, points)
            mode = exploration.modes[0]
            scores = rng.normal(0, PILOT_SCALE, (PILOT_POINT_COUNT, len(first)))
            pilot = mode.position + scores @ mode.covariance_factor.T
            groups = groups.maximise_at(mode.position).select_rule(pilot)
            # Where a vast prior starts an sd, rounding hides how the data depend on the effects.
            test_points = np.vstack(
                [hierarchy.test_points, hierarchy.build_points(mode.position, groups.start)]
            )
            if not has_same_groups(hierarchy, test_points):
                if other := find_hierarchy(self.target, test_points):
                    return self._integrate(other)
                raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, COUPLED_GROUPS)
            global_values = np.vstack([pilot[:AUDITED_POINT_COUNT], draws[:AUDITED_POINT_COUNT]])
            audits = [_audit_group_rules(hierarchy, groups, global_values, self.search_points)]
            if not audits[-1].new_mode:
                target = _create_importance_target(hierarchy, groups, points, exploration)
                posterior = estimate_posterior(target, self.accuracy, audits[0].uncovered_mass)
                audits += self._audit_posterior(hierarchy, groups, posterior)
            if not (new_mode := audits[-1].new_mode):
                excess = max(x.uncovered_mass for x in audits) - audits[0].uncovered_mass
                return replace(posterior, cdf_error=posterior.cdf_error + excess)
            groups = replace(groups, other_modes=(*groups.other_modes, new_mode))
        details = f"a group has more than {MAX_GROUP_MODES} modes"
        raise IntegrationError(FailureCause.TOO_MANY_MODES, details)

    def _audit_posterior(
        self, hierarchy: Hierarchy, groups: Groups, posterior: ExactPosterior
    ) -> list[GroupAudit]:
        """Test both assumptions again, at the reference's own draws."""
        count = int(
            np.clip(TEMPERING_COST_BUDGET / 6 / self.target.cost, *INDEPENDENCE_POINT_RANGE)
        )
        points = self.target.select_points(posterior.points, count)
        if not has_independent_groups(
            hierarchy, np.vstack([points, self.search_points.posterior_draws[:count]])
        ):
            raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, COUPLED_GROUPS)
        if not len(hierarchy.global_indices):
            return []
        global_values = _select_spread_points(points[:, hierarchy.global_indices])
        return [_audit_group_rules(hierarchy, groups, global_values, self.search_points)]


def _create_groups(hierarchy: Hierarchy) -> Groups:
    target, indices, discrete_states = hierarchy.target, hierarchy.effect_indices, None
    if indices.min() < target.discrete_count:
        bounds = target.discrete_bounds[indices[:, 0]]
        discrete_states = np.arange(bounds.min(), bounds.max() + 1)
    covariance_factor = np.tile(np.eye(indices.shape[1]), (len(indices), 1, 1))
    return Groups(
        hierarchy.compute_terms, target.initial[indices], covariance_factor, discrete_states
    )


def _compute_log_marginal(groups: Groups, global_values: Array) -> Array:
    chunks = split_into_chunks(global_values, groups.start.size * groups.nodes)
    return np.concatenate(map_in_threads(lambda x: groups.integrate(x)[0], chunks))


def _explore_global_modes(
    hierarchy: Hierarchy, groups: Groups, search_points: SearchPoints
) -> Exploration:
    groups = replace(groups, rule_index=min(groups.rule_index, MAX_SEARCH_RULE_INDEX))
    cost = hierarchy.target.cost * 5 * groups.nodes
    return explore_modes(
        lambda global_values: _compute_log_marginal(groups, global_values), search_points, cost
    )


def _create_importance_target(
    hierarchy: Hierarchy, groups: Groups, search_points: SearchPoints, found: Exploration
) -> ImportanceTarget:
    target, indices = hierarchy.target, hierarchy.effect_indices
    names = target.recorded_labels

    def evaluate(points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        chunks = split_into_chunks(points, indices.size * groups.nodes)
        seeded = list(zip(chunks, rng.spawn(len(chunks)), strict=True))
        logs, effects = zip(
            *map_in_threads(lambda pair: groups.integrate(*pair), seeded), strict=True
        )
        full_points = hierarchy.build_points(points[:, None], np.concatenate(effects)).reshape(
            -1, target.size
        )
        values = target.compute_recorded_values(full_points)
        return np.concatenate(logs), values.reshape(len(names), -1, DRAWS_PER_POINT)

    newton_steps = (
        (4 if groups.rule_index == 0 else 8) * indices.shape[1] * (1 + len(groups.other_modes))
    )
    return ImportanceTarget(
        log_density=lambda global_values: _compute_log_marginal(groups, global_values),
        evaluate=evaluate,
        method="nested",
        names=names,
        draws_per_point=DRAWS_PER_POINT,
        density_cost=(target.cost + 4 * indices.size) * (groups.nodes + newton_steps),
        fallback_cdf_tolerance=choose_fallback_tolerance(search_points.posterior_draws),
        cost_budget_multiplier=1.0,
        modes=found.modes,
        prior_points=search_points.prior[:100],
        posterior_draws=search_points.posterior_draws[:200],
        audit_points=found.points[:32],
        audit_log_masses=found.log_masses[:32],
    )


def _audit_group_rules(
    hierarchy: Hierarchy, groups: Groups, global_values: Array, search_points: SearchPoints
) -> GroupAudit:
    update_step("searching the groups for further modes")
    points = np.vstack(
        [search_points.prior[:CANDIDATE_COUNT], search_points.posterior_draws[:CANDIDATE_COUNT]]
    )
    pair_count = (
        TEMPERING_COST_BUDGET
        / 20
        / len(global_values)
        / (hierarchy.target.cost + groups.start.size)
    )
    trial_count = 2 * int(np.clip(pair_count, *TRIAL_PAIR_RANGE))
    return audit_groups(groups, global_values, points[:, hierarchy.effect_indices], trial_count)


def _select_spread_points(points: Array) -> Array:
    """Return some of the rows as they come, and those that lie farthest from the median."""
    distances = np.abs(points - np.median(points, axis=0)) / (points.std(axis=0) + 1e-300)
    farthest = np.unique(distances.argmax(axis=0))[:AUDITED_POINT_COUNT]
    return np.vstack([points[:AUDITED_POINT_COUNT], points[farthest]])
