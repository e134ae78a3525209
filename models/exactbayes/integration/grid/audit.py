"""Test a lattice at points that it did not choose, for mass that it does not represent."""

import numpy as np
from scipy import ndimage

from exactbayes.common.arrays import Array
from exactbayes.integration.grid.lattice import Lattice

NEGLIGIBLE_MASS = 1e-8
MAX_LOG_DENSITY_EXCESS = 1.5  # in log density, over the highest node nearby
SCAN_POINT_COUNT = 400


def generate_scan_points(lattice: Lattice) -> Array:
    """Return unconstrained points over each support, and on lines through the mode.

    Args:
        lattice: The grid.
    """
    rng, integrand = np.random.default_rng(0), lattice.integrand
    best = integrand.unconstrain_values(lattice.select_nodes()[0])[
        lattice.select_nodes()[1].argmax()
    ]
    columns = []
    for support, location in zip(integrand.supports, best, strict=True):
        even = (rng.permutation(SCAN_POINT_COUNT) + 0.5) / SCAN_POINT_COUNT
        if support.upper - support.lower < np.inf:
            unconstrained = support.unconstrain_values(
                support.lower + even * (support.upper - support.lower)
            )
        else:
            unconstrained = location + np.sinh(16 * even - 8) * 1e-2 * (1 + abs(location))
        columns.append(
            (unconstrained.round() if support.discrete else unconstrained).clip(*support.grid_range)
        )
    scattered = np.column_stack(columns)
    return np.vstack([scattered, *(np.where(axis, scattered, best) for axis in np.eye(len(best)))])


def find_uncovered_points(lattice: Lattice, points: Array) -> Array:
    """Return the points that show mass beyond the lattice's boundary or between its nodes.

    Args:
        lattice: The grid.
        points: On the real line, shape (n, d).
    """
    points = points[np.isfinite(points).all(axis=1)]
    cells = points @ np.linalg.inv(lattice.shear).T
    index = np.array([axis.find_index(v) for axis, v in zip(lattice.axes, cells.T, strict=True)])
    nearest = index.round().clip(0, np.array(lattice.mass.shape)[:, None] - 1).astype(int)
    outside = (np.abs(index - nearest) > 0.5).any(axis=0)
    nearby = ndimage.maximum_filter(lattice.log_values, 3, mode="nearest")[tuple(nearest)]
    log_densities = lattice.integrand(points)
    log_widths = sum(axis.log_widths[k] for axis, k in zip(lattice.axes, nearest, strict=True))
    has_large_mass = log_densities + log_widths - lattice.log_normaliser > np.log(NEGLIGIBLE_MASS)
    return np.asarray(
        points[has_large_mass & (outside | (log_densities > nearby + MAX_LOG_DENSITY_EXCESS))]
    )
