"""Find where a posterior's mass is, before any grid is laid."""

from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array, build_cartesian_product
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.numerics.modes import Mode, find_modes
from exactbayes.numerics.support import Support

MAX_ENUMERATED = 5_000
DISCRETE_STEPS = np.array([0, *2.0 ** np.arange(40), *-(2.0 ** np.arange(40))])


def locate_mass(integrand: Integrand, starts: Array) -> list[Mode]:
    """Return the modes reached from `starts`, and from each value of the discrete parameters.

    Args:
        integrand: The log density on the unconstrained scale.
        starts: Initial points of the search, shape (n, d).
    """
    discrete_count = integrand.discrete
    modes = find_modes(integrand, starts, discrete_count)
    if not (discrete_count and modes):
        return modes
    for _ in range(30):
        tried = _step_discrete_values(integrand, np.array([mode.position for mode in modes[:4]]))
        best, modes = modes[0], find_modes(integrand, tried, discrete_count) or modes
        if modes[0].log_mass < best.log_mass + 0.01:
            break
    found = np.array([mode.position for mode in modes])
    ranges = [
        _list_discrete_values(support, values, round(MAX_ENUMERATED ** (1 / discrete_count)))
        for support, values in zip(integrand.supports[:discrete_count], found.T, strict=False)
    ]
    values = build_cartesian_product(*ranges)
    every = np.column_stack([values, np.tile(found[0, discrete_count:], (len(values), 1))])
    return find_modes(integrand, np.vstack([starts, found, every]), discrete_count)


def _step_discrete_values(integrand: Integrand, points: Array) -> Array:
    directions = np.eye(points.shape[1])[: integrand.discrete]
    tried = (points[:, None, None] + DISCRETE_STEPS[:, None, None] * directions).reshape(
        -1, points.shape[1]
    )
    step_limits = np.transpose([support.grid_range for support in integrand.supports])
    return np.unique(tried.clip(*step_limits), axis=0)


def _list_discrete_values(support: Support, found: Array, max_count: int) -> Array:
    bounded = support.upper - support.lower < np.inf
    ends = support.grid_range if bounded else np.array([found.min(), found.max()])
    return np.unique(np.linspace(ends[0], ends[1], max_count).round())


def trim_to_boundaries(integrand: Integrand, points: Array, validation_points: Array) -> Integrand:
    """Return the integrand with each bound moved in to where the density drops to zero.

    A grid converges slowly across such a boundary, as in Uniform(0, theta).

    Args:
        integrand: The log density on the unconstrained scale.
        points: It must drop at the same value for all of these, shape (n, d).
        validation_points: Points with a density; a bound stays if one lies beyond.
    """
    supports = list(integrand.supports)
    values = integrand.constrain_values(validation_points)
    for axis in range(integrand.discrete, len(supports)):
        lower, upper = (_find_boundary(integrand, points, axis, end) for end in (0, 1))
        supports[axis] = Support(
            supports[axis].lower if (values[:, axis] < lower).any() else lower,
            supports[axis].upper if (values[:, axis] > upper).any() else upper,
        )
    return replace(integrand, supports=supports)


def _find_boundary(integrand: Integrand, points: Array, axis: int, end: int) -> float:
    support = integrand.supports[axis]

    def log_densities(positions: Array) -> Array:
        moved = points.copy()
        moved[:, axis] = positions
        return integrand(moved)

    bound, inside = (support.lower, support.upper)[end], points[:, axis]
    outside = np.full(
        len(points), support.grid_range.clip(*support.resolvable_range).clip(-1e15, 1e15)[end]
    )
    if (log_densities(outside) > -np.inf).any():
        return bound
    for _ in range(120):
        middle = (inside + outside) / 2
        is_finite = log_densities(middle) > -np.inf
        inside, outside = np.where(is_finite, middle, inside), np.where(is_finite, outside, middle)
        tolerance = 2 * np.abs(inside - outside).max() + 1e-12 * np.abs(inside).max() + 1e-18
        if np.ptp(inside) > tolerance:  # the points do not share one edge
            return bound
    # Far out, a density also becomes zero by underflow; that is no edge.
    abrupt = log_densities(inside).max() > integrand(points).max() - 100
    return float(support.constrain_values(inside)[0]) if abrupt else bound


def has_nondecaying_tail(integrand: Integrand, mode: Mode) -> bool:
    """Return whether the mass stops falling along some ray, however far below the mode.

    Args:
        integrand: The log density on the unconstrained scale.
        mode: Where the rays start.
    """
    discrete_count, free = integrand.discrete, len(mode.covariance_factor)
    if not free:
        return False
    rays = build_cartesian_product(*[np.array([-1.0, 0, 1])] * free)
    rays = rays[rays.any(axis=1)]
    straight = np.array([support == Support() for support in integrand.supports[discrete_count:]])
    widths = np.linalg.norm(mode.covariance_factor, axis=1)
    log_densities = []
    for decades in (10, 12):
        distance = np.where(straight, 10.0**decades * widths, np.log(10) * decades * (1 + widths))
        points = np.tile(mode.position, (len(rays), 1))
        points[:, discrete_count:] += rays * distance
        log_densities.append(
            integrand(points) + np.log(10) * decades * (rays[:, straight] != 0).any(1)
        )
    # Rounding can leave a level density far out, but not one that is anywhere near the mode's.
    return bool(
        (
            (log_densities[1] > log_densities[0] - 1e-3)
            & (log_densities[1] > mode.log_density - 1e3)
        ).any()
    )
