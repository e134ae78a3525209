"""The points from which a reference searches for a model's mass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.density.arviz_groups import draw_prior
from exactbayes.density.target import Target
from exactbayes.reference.constant_points import generate_constant_points
from exactbayes.reference.symmetries import generate_symmetric_points

SEARCH_POINT_COUNT = 400  # from the trace, and from the prior
LARGE_MODEL_SIZE = 200  # parameters, from which a tenth as many are drawn from the prior
MAX_CONDITIONING_COUNT = 4  # more scales than this seldom make a funnel


@dataclass(frozen=True)
class SearchPoints:
    """Unconstrained points, one in each row. They guide a search and never enter an estimate.

    Attributes:
        initial: PyMC's initial point, shape (d,).
        prior: Draws of the prior; none if it cannot be drawn from.
        posterior_draws: Draws of the trace under test; none if there is no trace.
        discrete_count: The number of leading discrete coordinates.
        is_scale: Whether each coordinate is a bounded scalar, as an sd is; shape (d,).
        generate_symmetric_points: Maps a point to those that a symmetry might map it to.
        constants: Points made of the numbers in the model; NaN where a coordinate has none.
    """

    initial: Array
    prior: Array
    posterior_draws: Array
    discrete_count: int
    is_scale: Array
    generate_symmetric_points: Callable[[Array], Array]
    constants: Array

    @property
    def conditioning_indices(self) -> list[int]:
        """The coordinates that can make a funnel; none if they are too many."""
        indices: list[int] = np.flatnonzero(self.is_scale).tolist()
        is_few = len(indices) <= min(MAX_CONDITIONING_COUNT, len(self.initial) - 2)
        return indices if is_few and not self.discrete_count else []

    def select_coordinates(self, indices: Array) -> "SearchPoints":
        """Return the points of a marginal density.

        Args:
            indices: Its coordinates. With none, one standard normal stands in.
        """
        if not len(indices):
            empty = np.empty((0, 1))
            return SearchPoints(
                np.zeros(1), empty, empty, 0, np.zeros(1, bool), lambda x: -x[None], empty
            )

        def generate_marginal_points(point: Array) -> Array:
            full_point = self.initial.copy()
            full_point[indices] = point
            return np.unique(self.generate_symmetric_points(full_point)[:, indices], axis=0)

        return SearchPoints(
            initial=self.initial[indices],
            prior=self.prior[:, indices],
            posterior_draws=self.posterior_draws[:, indices],
            discrete_count=int(np.sum(indices < self.discrete_count)),
            is_scale=self.is_scale[indices],
            generate_symmetric_points=generate_marginal_points,
            constants=self.constants[:, indices],
        )


def collect_search_points(target: Target, draws: Columns) -> SearchPoints:
    """Return the search points of a model.

    Args:
        target: The model.
        draws: The trace's draws by parameter; they are ignored if a parameter is missing.
    """
    posterior_draws, graph = target.select_points(draws, SEARCH_POINT_COUNT), target.graph
    prior_count = SEARCH_POINT_COUNT if target.size < LARGE_MODEL_SIZE else SEARCH_POINT_COUNT // 10
    prior = draw_prior(target, prior_count, seed=0)
    is_bounded = [graph.model.rvs_to_transforms[rv] is not None for rv in graph.variables]
    return SearchPoints(
        initial=target.initial,
        prior=target.select_valid_points(prior) if prior else posterior_draws[:0],
        posterior_draws=posterior_draws,
        discrete_count=target.discrete_count,
        is_scale=np.repeat(np.less_equal(graph.sizes, 2) & is_bounded, graph.sizes),
        generate_symmetric_points=partial(generate_symmetric_points, target),
        constants=generate_constant_points(target),
    )
