"""Candidate modes made of the numbers in a model, at which a narrow component is apt to lie."""

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.compiler.graph import is_discrete
from exactbayes.density.target import Target

MAX_ELEMENTS = 10_000  # points times parameters
MAX_ROWS = 32  # of an array of locations; a longer one holds data
KEEP_PROBABILITY = 0.2  # that a variable takes no constant


def generate_constant_points(target: Target) -> Array:
    """Return unconstrained points in which each variable takes a constant of its shape or a scalar.

    A coordinate is NaN where its variable takes none, or one outside its support.

    Args:
        target: The model with its data.
    """
    rng, count = np.random.default_rng(0), 1 + MAX_ELEMENTS // target.size
    arrays = [x.astype(float) for x in target.arrays if x.size and np.isfinite(x).all()]
    scalars = np.concatenate([np.zeros(1), *(x.ravel() for x in arrays if x.size <= MAX_ROWS)])
    batches, is_kept = {}, []
    initial_values = target.constrain(target.initial[None])
    for rv, size in zip(target.graph.variables, target.graph.sizes, strict=True):
        shape, length = target.get_shape(rv.name), len(target.labels[rv.name])
        values = rng.choice(np.unique(scalars), (count, 1)) * np.ones(length)
        rows = [x.reshape(-1, length) for x in arrays if _holds_locations(x, length)]
        if rows:
            values[::2] = rng.choice(np.vstack(rows), len(values[::2]))
        # Rewrites turn x - c into x + (-c).
        batches[rv.name] = (rng.choice([1, -1], (count, 1)) * values).reshape(count, *shape)
        is_kept.append(np.repeat(rng.random((count, 1)) < KEEP_PROBABILITY, size, axis=1))
    for rv in filter(is_discrete, target.graph.variables):
        batches[rv.name] = np.repeat(initial_values[rv.name], count, axis=0)
    with np.errstate(all="ignore"):
        points = target.unconstrain_batches(batches)[0]
    points[np.hstack(is_kept) | ~np.isfinite(points)] = np.nan
    points[:, : target.discrete_count] = np.nan
    return points


def _holds_locations(array: Array, length: int) -> bool:
    return length > 1 and not array.size % length and array.size <= MAX_ROWS * length
