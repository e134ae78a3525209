"""Initial points for the mode search of a small density about which nothing is known."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from exactbayes.common.arrays import Array, build_cartesian_product
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.numerics.modes import Mode, find_modes
from exactbayes.numerics.support import Support

POWERS = 10.0 ** np.arange(-8, 12.1, 0.25)
MAX_STARTS = 120
SCANNED_MODE_COUNT = 4
MAX_ITERATIONS = 40  # Newton steps


def find_grid_modes(
    integrand: Integrand, search_points: Array, constants: Array, budget: int
) -> list[Mode]:
    """Return every mode that the search finds.

    Args:
        integrand: The log density on the unconstrained scale.
        search_points: Likely values of the parameters, such as prior draws, shape (n, d).
        constants: The numbers in the model, at which a narrow mode is apt to lie.
        budget: About how many points are tried in each step.
    """
    rng, discrete_count = np.random.default_rng(0), integrand.discrete
    search_points = integrand.unconstrain_values(search_points)
    search_points = search_points[np.isfinite(search_points).all(axis=1)]
    candidate_sets = [
        _list_candidate_values(s, x, constants)
        for s, x in zip(integrand.supports, search_points.T, strict=True)
    ]
    mixed = np.column_stack([rng.choice(candidates, budget) for candidates in candidate_sets])
    starts = _select_starts(
        integrand, np.vstack([rng.permutation(search_points)[:budget], mixed]), rng
    )

    def generate_starts(modes: list[Mode]) -> Array:
        best = np.array([mode.position for mode in modes[:SCANNED_MODE_COUNT]])
        axis_maxima = [
            _find_axis_maxima(integrand, point, axis, candidates, budget)
            for point in best
            for axis, candidates in enumerate(candidate_sets)
        ]
        return np.unique(
            np.vstack([*axis_maxima, _generate_symmetric_points(integrand, best)]), axis=0
        )

    return find_modes(integrand, starts, discrete_count, MAX_ITERATIONS, [generate_starts] * 2)


def _list_candidate_values(support: Support, search_points: Array, constants: Array) -> Array:
    """Values to try for one parameter, on the real line."""
    with np.errstate(all="ignore"):
        values = np.concatenate([[0], POWERS, constants, np.sqrt(np.abs(constants))])
        unconstrained = support.unconstrain_values(np.append(values, -values))
    unconstrained = np.concatenate([unconstrained, search_points[:300], np.linspace(-6, 6, 49)])
    unconstrained = unconstrained[np.isfinite(unconstrained)].clip(*support.grid_range)
    return np.unique(unconstrained.round() if support.discrete else unconstrained)


def _select_starts(integrand: Integrand, points: Array, rng: np.random.Generator) -> Array:
    """The highest points, and others at random, which may lie under other modes."""
    log_densities = integrand(points)
    order = np.argsort(-log_densities)[: np.isfinite(log_densities).sum()]
    likely, maximisations = order[: len(order) // 3], MAX_STARTS // points.shape[1]
    chosen = (
        order[: maximisations // 4],
        rng.permutation(likely)[: maximisations // 2],
        rng.permutation(order)[: maximisations // 4],
    )
    return np.asarray(points[np.concatenate(chosen)])


def _find_axis_maxima(
    integrand: Integrand, point: Array, axis: int, candidates: Array, budget: int
) -> Array:
    """The local maxima on the line through `point` along one axis."""
    steps = np.linspace(0, len(candidates) - 1, max(budget, len(candidates)))
    values = np.union1d(candidates, np.interp(steps, np.arange(len(candidates)), candidates))
    values = np.unique(values.round()) if integrand.supports[axis].discrete else values
    unconstrained = np.tile(point, (len(values), 1))
    unconstrained[:, axis] = values
    log_densities = np.pad(integrand(unconstrained), 1, constant_values=-np.inf)
    tops = np.flatnonzero(
        (log_densities[1:-1] > log_densities[:-2]) & (log_densities[1:-1] >= log_densities[2:])
    )
    return np.asarray(unconstrained[tops[np.argsort(-log_densities[tops + 1])[:MAX_STARTS]]])


def _generate_symmetric_points(integrand: Integrand, points: Array) -> Array:
    """With signs flipped and parameters swapped: the symmetries that most often make modes."""
    discrete_count, size = integrand.discrete, points.shape[1]
    orders: Sequence[list[int]] = [
        [*range(discrete_count), *remainder]
        for remainder in permutations(range(discrete_count, size))
    ]
    signs = build_cartesian_product(
        *(np.array([1] if k < discrete_count else [1, -1]) for k in range(size))
    )
    return np.vstack([points[:, order] * sign for order in orders for sign in signs])
