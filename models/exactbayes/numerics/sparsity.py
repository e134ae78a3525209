"""The structure of a sparse Hessian: its pattern, an ordering, and a colouring of its columns.

Method: the pattern is probed by finite differences of the gradient. Coordinates with many
neighbours form a dense border, and reverse Cuthill-McKee ordering makes the others a narrow band.
Columns that share no row get one colour, so that one gradient gives them all (Curtis, Powell and
Reid 1974).

An entry that the probes miss only makes the Laplace approximation less efficient.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from exactbayes.common.arrays import Array

PROBE_STEP = 2.0**-10
MIN_RELATIVE_ENTRY = 1e-8  # beside its column's diagonal; rounding error is smaller
MAX_PROBE_ELEMENTS = 1_000_000  # in one batch
MAX_ENTRIES = 5_000_000
DEGREE_GAP = 1.5  # a fall in the sorted degrees at which the border may end
SOLVE_WEIGHT = 40  # of an entry of the factor, in multiplications; solves are memory-bound


@dataclass(frozen=True)
class HessianStructure:
    """A bordered band matrix, in its own order of the coordinates: the band first.

    Attributes:
        order: The original index of each coordinate, shape (n,).
        band_size: The number of coordinates in the band.
        bandwidth: The number of its subdiagonals.
        colours: Of each coordinate, shape (n,). Each in the border has its own.
        rows: Of the entries in the lower triangle of the band.
        columns: Of the same entries.
    """

    order: Array
    band_size: int
    bandwidth: int
    colours: Array
    rows: Array
    columns: Array

    @property
    def colour_count(self) -> int:
        """The number of gradients that one Hessian takes."""
        return int(self.colours.max()) + 1

    @property
    def entry_count(self) -> int:
        """The size of the Cholesky factor."""
        border_size = len(self.order) - self.band_size
        return self.band_size * (self.bandwidth + 1) + len(self.order) * border_size


def probe_columns(
    compute_gradient: Callable[[Array], Array], point: Array, indices: Array
) -> Array:
    """Return which entries of some columns of the Hessian are not zero, shape (indices, n).

    Args:
        compute_gradient: Maps points of shape (m, n) to gradients of the same shape.
        point: Where to probe, shape (n,).
        indices: The columns.
    """
    points, rows = np.tile(point, (len(indices) + 1, 1)), np.arange(len(indices))
    points[rows + 1, indices] += PROBE_STEP
    gradients = compute_gradient(points)
    changes = np.abs(gradients[1:] - gradients[0])
    return np.asarray(changes > MIN_RELATIVE_ENTRY * changes[rows, indices, None])


def find_hessian_pattern(
    compute_gradient: Callable[[Array], Array], point: Array
) -> sparse.csr_array | None:
    """Return the symmetric pattern, with its diagonal; None if it has over MAX_ENTRIES entries.

    Args:
        compute_gradient: Maps points of shape (m, n) to gradients of the same shape.
        point: Where to probe, shape (n,). No coordinate should have a special value, such as 0.
    """
    size, parts, entry_count = len(point), [], 0
    for indices in np.array_split(np.arange(size), 1 + size**2 // MAX_PROBE_ELEMENTS):
        parts.append(sparse.csr_array(probe_columns(compute_gradient, point, indices)))
        if (entry_count := entry_count + parts[-1].nnz) > MAX_ENTRIES:
            return None
    pattern = sparse.vstack(parts, format="csr")
    return sparse.csr_array(pattern + pattern.T + sparse.eye_array(size, dtype=bool))


def analyse_pattern(pattern: sparse.csr_array, blocks: Sequence[Array]) -> HessianStructure:
    """Return the cheapest bordered band form.

    Args:
        pattern: Symmetric, with its diagonal.
        blocks: The indices of each variable. With crossed factors, the band is the largest.
    """
    size, degrees = pattern.shape[0], np.diff(pattern.indptr)
    ranked = np.argsort(degrees, kind="stable")
    gaps = np.flatnonzero(degrees[ranked[1:]] > DEGREE_GAP * degrees[ranked[:-1]]) + 1
    candidates = [ranked[:count] for count in (0, *gaps, size)] + list(blocks)
    band, bandwidth = min(
        (_order_band(pattern, np.sort(x)) for x in candidates),
        key=lambda x: _estimate_cost(size, len(x[0]), x[1]),
    )
    banded = pattern[band][:, band]
    colours = _colour_columns(banded)
    border_colours = colours.max(initial=-1) + 1 + np.arange(size - len(band))
    rows, columns = sparse.tril(banded).nonzero()
    order = np.append(band, np.setdiff1d(np.arange(size), band))
    return HessianStructure(
        order, len(band), bandwidth, np.append(colours, border_colours), rows, columns
    )


def _order_band(pattern: sparse.csr_array, indices: Array) -> tuple[Array, int]:
    if not len(indices):
        return indices, 0
    part = pattern[indices][:, indices]
    order = csgraph.reverse_cuthill_mckee(part, symmetric_mode=True)
    rows, columns = part[order][:, order].nonzero()
    return indices[order], int(np.abs(rows - columns).max())


def _estimate_cost(size: int, band_size: int, bandwidth: int) -> float:
    """In multiplications, of one factorisation and its solves. Dense products are the quickest."""
    border_size, width = size - band_size, bandwidth + 1
    factorisation = band_size * width * (width + 8 * border_size) + size * border_size**2 / 4
    return (
        factorisation
        + SOLVE_WEIGHT * (band_size * width + size * border_size / 4)
        + size * border_size * 50
    )


def _colour_columns(pattern: sparse.csr_array) -> Array:
    """Colour greedily, so that no two columns of one colour share a row."""
    conflicts, colours = sparse.csr_array(pattern @ pattern), np.full(pattern.shape[0], -1)
    for column in range(len(colours)):
        neighbours = conflicts.indices[conflicts.indptr[column] : conflicts.indptr[column + 1]]
        taken = set(colours[neighbours].tolist())
        colours[column] = next(colour for colour in range(len(taken) + 1) if colour not in taken)
    return colours
