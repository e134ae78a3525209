"""The distributions of functions of a grid's parameters.

Estimator: the weighted empirical CDF of the function's values at the nodes.
Error: its change when the lattice's steps are halved.
Assumption: a continuous quantity has no point mass, which draws between the nodes test.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.combining import add_derived_marginals
from exactbayes.exact.empirical import tabulate_marginal
from exactbayes.exact.marginals import Marginal
from exactbayes.integration.grid.lattice import Lattice
from exactbayes.integration.grid.quadrature import MAX_CDF_ERROR, GridPosterior

FINE_CELLS = 60_000  # up to which the lattice is refined towards TARGET_CDF_ERROR
TARGET_CDF_ERROR = 1e-4


def add_derived_quantities(
    grid: GridPosterior, function: Callable[[Columns], Columns]
) -> GridPosterior:
    """Return the posterior with further quantities.

    Args:
        grid: The posterior on its grid.
        function: Computes them from the parameters.
    """
    marginals, fine = compute_derived_marginals(
        grid, lambda x: function(dict(zip(grid.free, x.T, strict=True)))
    )

    def sample(count: int, rng: np.random.Generator) -> Columns:
        return dict(zip(grid.free, fine.lattice.sample(count, rng).T, strict=True))

    return cast(
        GridPosterior, add_derived_marginals(replace(fine, sample=sample), marginals, function)
    )


def compute_derived_marginals(
    grid: GridPosterior, function: Callable[[Array], Columns]
) -> tuple[dict[str, Marginal], GridPosterior]:
    """Return the marginals of some quantities, and the finer grid that they took.

    Args:
        grid: The posterior on its grid.
        function: Computes them from points of shape (n, d).

    Raises:
        IntegrationError: One has a point mass, or its CDF does not converge.
    """

    def tabulate_marginals(lattice: Lattice) -> dict[str, Marginal]:
        points, weights = lattice.select_nodes(min_mass=0)
        return {name: tabulate_marginal(x, weights)[0] for name, x in function(points).items()}

    lattice = grid.lattice
    fine, error = tabulate_marginals(lattice), float(lattice.integrand.discrete < len(lattice.axes))
    # Nodes share values in any case, so a point mass shows only among draws.
    for name, x in function(lattice.sample(4_000, np.random.default_rng(0))).items():
        if not fine[name].discrete and np.unique(x, return_counts=True)[1].max() > 2:
            details = f"the grid cannot hold the point mass of {name}"
            raise IntegrationError(FailureCause.NOT_CONVERGED, details, grid)
    while error > MAX_CDF_ERROR / 2 or (
        error > TARGET_CDF_ERROR and lattice.mass.size < FINE_CELLS
    ):
        if not lattice.has_room_for(lattice.refined_axes):
            break
        lattice = lattice.replace_axes(lattice.refined_axes)
        coarse, fine = fine, tabulate_marginals(lattice)
        at = {name: m.quantile(np.linspace(0.001, 0.999, 300)) for name, m in fine.items()}
        error = max(np.abs(coarse[name].cdf(x) - fine[name].cdf(x)).max() for name, x in at.items())
    grid = replace(grid, lattice=lattice, cdf_error=max(grid.cdf_error, float(error)))
    if error > MAX_CDF_ERROR:
        details = f"the CDFs of derived quantities did not converge, with an error of {error:.1g}"
        raise IntegrationError(FailureCause.NOT_CONVERGED, details, grid)
    return fine, grid
