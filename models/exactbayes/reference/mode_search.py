"""The modes of a density with many parameters.

Method: `find_modes` from prior draws, a few draws of the trace and symmetric points, and then a
search by tempering. The number of starts is what a fixed cost budget allows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.integration.importance.tempering import (
    TEMPERING_COST_BUDGET,
    Exploration,
    search_by_tempering,
)
from exactbayes.numerics.modes import Mode, find_modes, select_distinct_modes
from exactbayes.numerics.newton import fit_conditional_laplace
from exactbayes.reference.search_points import SearchPoints

SEARCH_COST_BUDGET = 3e7  # points times cost, for the maximisations from the prior
MAX_STARTS = 40
MAX_ITERATIONS = 40  # Newton steps
MAX_SYMMETRIC_MODES = 4  # whose symmetric points are tried
SYMMETRIC_LOG_MASS = 5.0  # below the best mode's, within which they are
MAX_SYMMETRIC_STARTS = 24
SYMMETRIC_LOG_DENSITY = 25.0  # below the best mode's; a lower symmetric point is no start
MAX_MODE_COUNT = 8  # of distinct log densities, beyond which more are likely to be missing
SEPARATION = 6.0  # in sds, between modes that count as distinct
SYMMETRIC_SEPARATION = 8.0  # in sds, between a symmetric start and every known mode
FUNNEL_LOG_SCALE_OFFSET = 7.0  # below its initial value, a log scale lies deep in a funnel
DISCRETE_SCALE = 0.6  # the proposal's sd of a discrete value, which is then rounded


def explore_modes(log_density: LogDensity, search_points: SearchPoints, cost: float) -> Exploration:
    """Search for all modes that hold mass.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        search_points: Where to start.
        cost: Of the density at one point, in terms of a normal likelihood.

    Returns:
        The modes, largest mass first, and the audit points of the tempered search.

    Raises:
        IntegrationError: No start has a finite density, or the modes are too many.
    """
    update_step("searching for modes")
    discrete_count = search_points.discrete_count
    starts = _select_starts(log_density, search_points, cost)
    generators = [
        partial(_generate_symmetric_starts, log_density, search_points, rank)
        for rank in range(MAX_SYMMETRIC_MODES)
    ]
    if not (modes := find_modes(log_density, starts, discrete_count, MAX_ITERATIONS, generators)):
        raise IntegrationError(
            FailureCause.ZERO_DENSITY, "no point with a finite density was found"
        )
    modes = _merge_funnel_modes(log_density, modes, starts, search_points)
    separated = _select_separated_modes(modes[:1], modes[1:], discrete_count, SEPARATION)
    distinct_count = len(np.unique(np.round([x.log_density for x in [modes[0], *separated]], 1)))
    if distinct_count >= max(MAX_MODE_COUNT, len(starts) / 2) and not discrete_count:
        details = (
            f"mode search found {len(modes)} distinct modes from {len(starts)} initial points; the "
            "global mode may be missing"
        )
        raise IntegrationError(FailureCause.TOO_MANY_MODES, details)
    candidates = search_points.constants[: int(TEMPERING_COST_BUDGET / 50 / cost)]
    found = search_by_tempering(
        log_density, modes, search_points.prior, cost, discrete_count, candidates
    )
    return replace(found, modes=[_add_discrete_scales(x, discrete_count) for x in found.modes])


def _select_starts(log_density: LogDensity, search_points: SearchPoints, cost: float) -> Array:
    """Return the highest of some scattered points, others at random, and a few of the trace."""
    initial, rng = search_points.initial, np.random.default_rng(0)
    size = len(initial)
    maximisation_cost = 12 * (size**2 + size + 11) * cost
    min_count = 3 if size < 40 and maximisation_cost < 3 * SEARCH_COST_BUDGET else 1
    count = int(np.clip(SEARCH_COST_BUDGET / maximisation_cost, min_count, MAX_STARTS))
    offsets = rng.uniform(-2, 2, (100, size)) * (np.arange(size) >= search_points.discrete_count)
    points = np.vstack(
        [search_points.prior[: max(40, 10 * count)], initial + offsets[: 10 * count]]
    )
    values = log_density(points)
    points = points[np.argsort(-values)[: np.isfinite(values).sum()]]
    chosen = [*points[: count // 3], *rng.permutation(points[count // 3 : len(points) * 2 // 3])]
    return np.array(
        [initial, *chosen[: count - 1], *search_points.posterior_draws[: 1 + count // 8]]
    )


def _generate_symmetric_starts(
    log_density: LogDensity, search_points: SearchPoints, rank: int, modes: list[Mode]
) -> Array:
    """Return the symmetric points of one mode that are high, and far from every known mode."""
    if rank >= len(modes) or modes[rank].log_mass <= modes[0].log_mass - SYMMETRIC_LOG_MASS:
        return np.empty(0)
    points = search_points.generate_symmetric_points(modes[rank].position)
    values = log_density(points)
    order = np.argsort(-values)[: np.sum(values > modes[0].log_density - SYMMETRIC_LOG_DENSITY)]
    candidates = [replace(modes[rank], position=x) for x in points[order]]
    new = _select_separated_modes(
        modes, candidates, search_points.discrete_count, SYMMETRIC_SEPARATION
    )
    return np.array([mode.position for mode in new[:MAX_SYMMETRIC_STARTS]])


def _merge_funnel_modes(
    log_density: LogDensity, modes: list[Mode], starts: Array, search_points: SearchPoints
) -> list[Mode]:
    """Return the modes, with the best conditional one in place of many in a funnel.

    A funnel's density has no maximum, so Newton's method stops anywhere along it.
    """
    scales = search_points.conditioning_indices
    others = [
        mode
        for mode in modes
        if (search_points.initial - mode.position)[scales].max(initial=0) <= FUNNEL_LOG_SCALE_OFFSET
    ]
    if len(modes) - len(others) < MAX_MODE_COUNT:
        return modes
    fit = fit_conditional_laplace(log_density, starts, scales, MAX_ITERATIONS // 2)
    best, free = fit.log_masses.argmax(), np.delete(np.arange(starts.shape[1]), scales)
    position, factor = starts[best].copy(), np.eye(starts.shape[1])
    position[free], factor[np.ix_(free, free)] = fit.modes[best], fit.factor.matrices[best]
    return select_distinct_modes([*others, Mode(position, factor, fit.log_densities[best])], 0)


def _select_separated_modes(
    known: list[Mode], candidates: list[Mode], discrete_count: int, separation: float
) -> list[Mode]:
    """Return the candidates that are far from the known modes and from each other."""
    selected = list(known)
    for mode in candidates:
        if all(x.compute_distance(mode.position, discrete_count) > separation for x in selected):
            selected.append(mode)
    return selected[len(known) :]


def _add_discrete_scales(mode: Mode, discrete_count: int) -> Mode:
    factor = DISCRETE_SCALE * np.eye(len(mode.position))
    factor[discrete_count:, discrete_count:] = mode.covariance_factor
    return replace(mode, covariance_factor=factor)
