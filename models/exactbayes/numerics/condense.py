"""Sufficient statistics for measurements that have none."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from exactbayes.common.arrays import Array

ORDER = 16


def condense_values(
    values: Array, edges: Array, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return nodes and weights with `sum(w * f(node)) == sum(weights * f(values))` for smooth `f`.

    Between two `edges`, a crowd of values gives way to 16 Chebyshev nodes that match their sum of
    every polynomial up to degree 15. The relative error is under 1e-13 when `f` has no singularity
    within two cell widths of the cell.

    Args:
        values: Shape (n,).
        edges: Of the cells, increasing.
        weights: Of the values; 1 by default.
    """
    values, index = np.unique(values, return_inverse=True)
    weights = np.bincount(index, weights).astype(float)
    cuts = np.unique(np.searchsorted(values, edges))
    cells = zip(np.split(values, cuts), np.split(weights, cuts), strict=True)
    nodes, totals = zip(*(_condense_cell(*cell) for cell in cells), strict=True)
    return np.concatenate(nodes), np.concatenate(totals)


def _condense_cell(values: Array, weights: Array) -> tuple[Array, Array]:
    if len(values) <= ORDER:
        return values, weights
    location, radius = (values[-1] + values[0]) / 2, (values[-1] - values[0]) / 2
    moments = weights @ chebvander((values - location) / radius, ORDER - 1)
    nodes = chebpts1(ORDER)
    return location + radius * nodes, np.linalg.solve(chebvander(nodes, ORDER - 1).T, moments)
