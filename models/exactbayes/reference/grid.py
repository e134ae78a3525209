"""The exact posterior of a small PyMC model, from its log density alone."""

from contextlib import suppress
from typing import override

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import (
    IntervalTransform,
)
from pytensor.graph.traversal import ancestors

from exactbayes.common.arrays import Array, Columns, LogDensity, build_cartesian_product
from exactbayes.compiler.rows import EvaluationError
from exactbayes.density.target import Target
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.candidates import find_grid_modes
from exactbayes.integration.grid.derived import add_derived_quantities, compute_derived_marginals
from exactbayes.integration.grid.integrand import MAX_CELLS, Integrand
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_density
from exactbayes.integration.grid.search import trim_to_boundaries
from exactbayes.integration.importance.tempering import search_by_tempering
from exactbayes.numerics.support import Support
from exactbayes.reference.protocol import ReferenceMethod

TRANSFORM_RANGES = {"simplex": (0, 1), "logodds": (0, 1), "log": (0, np.inf)}
MAX_GRID_PARAMETERS = 3
TYPICAL_NODE_COUNT = 45  # along one axis
GRID_COST_BUDGET = 1e8  # points times `Target.cost`; about a second
SEARCH_COST_BUDGET = 3_000_000  # points times observations, in one step of the search


class GridMethod(ReferenceMethod):
    """Deterministic quadrature, for up to three parameters."""

    name = "grid"

    @property
    @override
    def is_applicable(self) -> bool:
        return self.target.size <= MAX_GRID_PARAMETERS

    @property
    @override
    def is_preferred(self) -> bool:
        target = self.target
        # In three dimensions, the CDFs of derived quantities converge too slowly.
        if target.size - target.discrete_count == MAX_GRID_PARAMETERS and has_derived_marginals(
            target
        ):
            return False
        budget = GRID_COST_BUDGET * 10 ** (MAX_GRID_PARAMETERS - target.size)
        return bool(TYPICAL_NODE_COUNT**target.size * target.cost <= budget)

    @override
    def compute_posterior(self) -> ExactPosterior:
        points = self.search_points
        return _integrate_target(
            self.target, np.vstack([points.initial, points.prior, points.posterior_draws])
        )


def _integrate_target(target: Target, search_points: Array) -> ExactPosterior:
    names, count = target.scalars, target.discrete_count
    max_cells = min(int(3 * GRID_COST_BUDGET / target.cost), MAX_CELLS)
    if _has_fixed_bounds(target):

        def log_density(points: Array) -> Array:
            return target.log_density(dict(zip(names, points.T, strict=True)))

        def deterministics(at: Columns) -> Columns:
            columns = target.compute_columns(target.unconstrain(at)[0])
            return {name: x for name, x in columns.items() if name not in names}

        supports = dict(zip(names, get_fixed_supports(target), strict=True))
        grid = _search_and_integrate(
            target, log_density, supports, target.compute_scalar_values(search_points), max_cells
        )
        return (
            add_derived_quantities(grid, deterministics) if has_derived_marginals(target) else grid
        )

    # A grid cannot follow a bound that moves with another parameter, as in an ordered pair or a
    # simplex. On the sampler's scale there is no such bound.
    unconstrained = [
        Support(low, high, discrete=True) for low, high in target.discrete_bounds.tolist()
    ]
    supports = {str(k): unconstrained[k] if k < count else Support() for k in range(target.size)}
    grid = _search_and_integrate(target, target.batch_logp, supports, search_points, max_cells)
    marginals, fine = compute_derived_marginals(grid, target.compute_columns)
    return fine.replace_parameters(
        marginals=marginals,
        sample=lambda count, rng: target.compute_columns(fine.lattice.sample(count, rng)),
    )


def has_derived_marginals(target: Target) -> bool:
    """Return whether some marginals would be those of functions of the grid's axes.

    Args:
        target: The model with its data.
    """
    return len(target.labels) > len(target.model.free_RVs) or not _has_fixed_bounds(target)


def get_fixed_supports(target: Target) -> list[Support]:
    """Return the range of each parameter's transform, over all values of the others.

    Args:
        target: The model with its data.
    """
    discrete_count, size = target.discrete_count, len(target.initial)
    ends = [
        target.initial[k : k + 1] if k < discrete_count else np.array([-np.inf, np.inf])
        for k in range(size)
    ]
    values = target.compute_scalar_values(build_cartesian_product(*ends))[:, discrete_count:]
    lower = np.where(np.isnan(values), -np.inf, values).min(axis=0)
    upper = np.where(np.isnan(values), np.inf, values).max(axis=0)
    transforms = [
        target.model.rvs_to_transforms[target.model[name]]
        for name in (rv.name for rv in target.graph.variables)
        for _ in target.labels[name]
    ]
    is_angle = np.array(
        [
            getattr(transform, "name", None) == "circular"
            for transform in transforms[discrete_count:]
        ],
        bool,
    )
    lower[is_angle], upper[is_angle] = -np.pi, np.pi
    discrete = [Support(low, high, discrete=True) for low, high in target.discrete_bounds.tolist()]
    return discrete + list(map(Support, lower.tolist(), upper.tolist()))


def get_supports(target: Target) -> dict[str, tuple[float, float]]:
    """Return bounds that hold for each scalar parameter, whatever the values of the others.

    Args:
        target: The model with its data.
    """
    supports = dict(zip(target.scalars, map(tuple, target.discrete_bounds.tolist()), strict=False))
    free_variables = set(target.graph.variables)
    far_points = np.tile(target.initial, (2, 1))
    far_points[:, target.discrete_count :] = [[-np.inf], [np.inf]]
    for rv in target.graph.variables:
        transform, labels = target.graph.model.rvs_to_transforms[rv], target.labels[rv.name]
        if bounds := TRANSFORM_RANGES.get(getattr(transform, "name", "")):
            supports |= dict.fromkeys(labels, bounds)
        elif isinstance(transform, IntervalTransform):
            limits = [pt.as_tensor(x) for x in transform.args_fn(*rv.owner.inputs) if x is not None]
            if not free_variables.intersection(ancestors(limits)):
                with suppress(EvaluationError):
                    lower, upper = np.sort(target.constrain(far_points)[rv.name].reshape(2, -1), 0)
                    supports |= dict(zip(labels, zip(lower, upper, strict=True), strict=True))
    return supports


def _has_fixed_bounds(target: Target) -> bool:
    """Whether each parameter is free, within bounds that no other moves."""
    offsets = np.vstack([np.zeros(target.size), np.eye(target.size), -np.eye(target.size)])
    values = target.compute_scalar_values(target.initial + offsets)
    return not (target.has_joint_constraint or ((values != values[0]) & (offsets == 0)).any())


def _search_and_integrate(
    target: Target,
    log_density: LogDensity,
    named: dict[str, Support],
    search_points: Array,
    max_cells: int,
) -> GridPosterior:
    supports = list(named.values())
    integrand = Integrand(log_density, supports)
    budget = int(
        np.clip(SEARCH_COST_BUDGET // target.cost, 200, 4_000 if target.size > 1 else 60_000)
    )
    starts = _find_starts(integrand, search_points, target, budget)
    if len(scattered := _scatter_points(integrand, starts)):
        unconstrained = integrand.unconstrain_values(search_points)
        unconstrained = unconstrained[np.isfinite(unconstrained).all(axis=1)]
        trimmed = trim_to_boundaries(
            integrand, scattered, unconstrained[np.isfinite(integrand(unconstrained))]
        )
        if list(trimmed.supports) != supports:
            search_points = np.vstack([search_points, starts])
            integrand, starts = trimmed, _find_starts(trimmed, search_points, target, budget)
    named = dict(zip(named, integrand.supports, strict=True))
    return integrate_density(log_density, named, starts, search_points, max_cells)


def _find_starts(integrand: Integrand, search_points: Array, target: Target, budget: int) -> Array:
    """Return the modes on the parameters' own scale. One continuous axis needs no tempering."""
    modes = find_grid_modes(integrand, search_points, target.constants, budget)
    if modes and len(integrand.supports) - integrand.discrete > 1:
        points = integrand.unconstrain_values(search_points)
        points = points[np.isfinite(points).all(axis=1)]
        modes = search_by_tempering(integrand, modes, points, target.cost, integrand.discrete).modes
    return integrand.constrain_values(
        np.reshape([mode.position for mode in modes], (-1, target.size))
    )


def _scatter_points(integrand: Integrand, starts: Array) -> Array:
    """The starts and points at many distances from them, on the real line, where there is mass."""
    rng, unconstrained = np.random.default_rng(0), integrand.unconstrain_values(starts)
    if not len(unconstrained):
        return unconstrained
    offsets = rng.normal(size=(100, unconstrained.shape[1])) * np.geomspace(1e-4, 10, 100)[:, None]
    moved = rng.choice(unconstrained, 100) + offsets * (1 + np.abs(unconstrained).mean(axis=0))
    moved[:, : integrand.discrete] = moved[:, : integrand.discrete].round()
    points = np.vstack(
        [unconstrained, moved.clip(*np.transpose([s.grid_range for s in integrand.supports]))]
    )
    return np.asarray(points[np.isfinite(integrand(points))])
