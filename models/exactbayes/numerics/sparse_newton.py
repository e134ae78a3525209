"""The sparse solver of the conditional Laplace approximation, from gradients.

Method: Newton's method with backtracking, on a batch of conditional densities. Each Hessian comes
from one finite difference of the gradient for each colour, and serves for several steps.
"""

from collections.abc import Callable

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.numerics.bordered_band import BorderedBandFactor
from exactbayes.numerics.laplace import LaplaceFit
from exactbayes.numerics.sparsity import HessianStructure

type ConditionalGradient = Callable[[Array, Array], tuple[Array, Array]]
"""Maps row indices (n,) and points (k, n, d) to log densities (k, n) and gradients (k, n, d)."""

type SparseFit = LaplaceFit[BorderedBandFactor]

STEPS_PER_HESSIAN = 3
MAX_BACKTRACKS = 12
BACKTRACKING_FACTOR = 0.25
MIN_DECREMENT = 1e-4  # the squared length of a step, in sds, that is worth taking
QUADRATIC_TOLERANCE = 1e-5  # relative, between a step's gain and its prediction


def fit_sparse_laplace(
    compute_gradients: ConditionalGradient,
    initial_points: Array,
    structure: HessianStructure,
    difference_steps: Array,
    tolerance: float,
    max_iterations: int,
) -> tuple[SparseFit, Array]:
    """Maximise each conditional log density.

    Args:
        compute_gradients: Of the densities, in the order of `structure`.
        initial_points: One for each density, shape (n, d).
        structure: Of their Hessians.
        difference_steps: Along each coordinate, shape (d,).
        tolerance: The squared distance from the mode, in sds, at which a Hessian is good enough.
        max_iterations: Maximum number of Hessians for each row.

    Returns:
        The approximations, and whether each converged. One that did not is still a proposal.
    """
    points, rows = initial_points.copy(), np.arange(len(initial_points))
    values, gradients = (x[0].copy() for x in compute_gradients(rows, points[None]))
    offsets = np.zeros((structure.colour_count, 1, len(difference_steps)))
    offsets[structure.colours, 0, np.arange(len(difference_steps))] = difference_steps
    is_converged, factors = np.zeros(len(rows), bool), None
    for _ in range(max_iterations):
        changes = gradients[rows] - compute_gradients(rows, points[rows] + offsets)[1]
        factor, dampings = _factorise_changes(changes, structure, difference_steps)
        factors = factors or factor
        factors.assign_rows(rows, factor)
        initial_values = values[rows]
        for step in range(STEPS_PER_HESSIAN):
            scores = factor.whiten_gradients(gradients[None, rows])
            decrements = (scores[0] ** 2).sum(axis=1)
            moving = np.flatnonzero(decrements > MIN_DECREMENT)
            _search_line(
                compute_gradients,
                rows[moving],
                factor.multiply(scores)[0, moving],
                points,
                values,
                gradients,
            )
            if not step:
                # A step that gains exactly what it predicted shows a quadratic.
                error = np.abs(values[rows] - initial_values - decrements / 2)
                is_done = (decrements < tolerance) | (error < QUADRATIC_TOLERANCE * decrements) & (
                    error < 1e-3
                )
            if not len(moving) or (not step and (error < MIN_DECREMENT).all()):
                break
        is_converged[rows] = is_done & (dampings == 0) & np.isfinite(initial_values)
        if not len(rows := rows[~is_done & (values[rows] > initial_values)]):
            break
    assert factors
    return LaplaceFit(points, values, factors), is_converged


def _factorise_changes(
    changes: Array, structure: HessianStructure, steps: Array
) -> tuple[BorderedBandFactor, Array]:
    """Assemble the precisions from the gradient's changes, shape (colours, n, d)."""
    size, rows, columns = structure.band_size, structure.rows, structure.columns
    bands = np.zeros((changes.shape[1], size, structure.bandwidth + 1))
    bands[:, columns, rows - columns] = (
        changes[structure.colours[columns], :, rows].T / steps[columns]
    )
    borders = changes[structure.colours[size:]].swapaxes(0, 1) / steps[size:, None]
    borders[..., size:] = (borders[..., size:] + borders[..., size:].swapaxes(1, 2)) / 2
    return BorderedBandFactor.from_precisions(bands, borders)


def _search_line(
    compute_gradients: ConditionalGradient,
    rows: Array,
    steps: Array,
    points: Array,
    values: Array,
    gradients: Array,
) -> None:
    """Shorten each step until it gains, and update the last three arguments in place."""
    for _ in range(MAX_BACKTRACKS):
        if not len(rows):
            return
        trials = points[rows] + steps
        new_values, new_gradients = (x[0] for x in compute_gradients(rows, trials[None]))
        is_better = new_values > values[rows]
        accepted = rows[is_better]
        points[accepted], values[accepted] = trials[is_better], new_values[is_better]
        gradients[accepted] = new_gradients[is_better]
        rows, steps = rows[~is_better], BACKTRACKING_FACTOR * steps[~is_better]
