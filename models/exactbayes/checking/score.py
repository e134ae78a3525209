"""Apply the score test to the draws of a PyMC model."""

import math

import numpy as np

from exactbayes.common.arrays import Array, Columns, map_in_threads
from exactbayes.compiler.graph import is_discrete
from exactbayes.compiler.rows import EvaluationError
from exactbayes.density.target import Target
from exactbayes.verdict.score_test import ScoreTest, run_score_test

MAX_ELEMENTS = 30_000_000  # draws times parameters; a longer trace is thinned
VERIFIED_POINT_COUNT = 3


def run_model_score_test(target: Target, draws: Columns) -> ScoreTest | None:
    """Test Stein's identity on the unconstrained scale.

    Args:
        target: The model.
        draws: By parameter, each of shape (chains, draws).

    Returns:
        The test, with a note if it was skipped; None if no parameter is continuous.
    """
    graph = target.graph
    if target.size == target.discrete_count:
        return None
    if not set(target.scalars) <= set(draws):
        return ScoreTest.from_skip("it needs the draws of every parameter")
    if not graph.has_gradient:
        return ScoreTest.from_skip("the model has no gradient")
    if any(x and x.name == "circular" for x in graph.model.rvs_to_transforms.values()):
        return ScoreTest.from_skip("a parameter is an angle")
    first = draws[target.scalars[0]]
    stride = math.ceil(first.size * target.size / MAX_ELEMENTS)

    def compute_gradients(points: Array) -> tuple[Array, Array]:
        results = map_in_threads(target.compute_gradients, target.split_into_chunks(points))
        log_densities, gradients = map(np.concatenate, zip(*results, strict=True))
        return log_densities, gradients

    with np.errstate(all="ignore"):
        try:
            points = target.unconstrain(
                {name: draws[name][:, ::stride].ravel() for name in target.scalars}
            )[0]
            if not np.isfinite(points).all():
                return ScoreTest.from_skip("some draws lie on or beyond a bound")
            graph.batch_gradient.verify(
                target.data, points[:: math.ceil(len(points) / VERIFIED_POINT_COUNT)]
            )
            return run_score_test(
                points.reshape(len(first), -1, target.size),
                compute_gradients,
                _name_coordinates(target),
            )
        except EvaluationError as error:
            return ScoreTest.from_skip(str(error))


def _name_coordinates(target: Target) -> dict[str, list[str]]:
    """The coordinates of a simplex, say, are not its elements, so they bear the variable's name."""
    pairs = zip(target.graph.variables, target.graph.sizes, strict=True)
    return {
        rv.name: [*labels] if len(labels := target.labels[rv.name]) == size else [rv.name] * size
        for rv, size in pairs
        if not is_discrete(rv)
    }
