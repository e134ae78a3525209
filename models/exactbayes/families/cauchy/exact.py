"""The posterior of a Cauchy source, on a grid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import (
    Array,
    LogDensity,
    Real,
    apply_in_batches,
    build_cartesian_product,
)
from exactbayes.families.cauchy.hits import Hits
from exactbayes.integration.grid.quadrature import GridPosterior, integrate_density
from exactbayes.numerics.support import Support


def compute_cauchy_log_density(x: Real, alpha: Real, beta: Real) -> Real:
    """Return the log density of a hit.

    Args:
        x: Its position.
        alpha: The position along the wall.
        beta: The distance from it.
    """
    return np.log(beta / np.pi) - np.log(beta**2 + (x - alpha) ** 2)


def compute_cauchy_posterior(
    hits: Hits, supports: dict[str, Support], compute_seen_fraction: Callable[[Array, Array], Real]
) -> GridPosterior:
    """Return the posterior under uniform priors.

    Args:
        hits: The observed positions.
        supports: Of alpha and beta.
        compute_seen_fraction: Maps alpha and beta to the probability that a hit is seen.
    """
    log_prior = -sum(np.log(s.upper - s.lower + s.discrete) for s in supports.values())

    def log_joint(positions: Array, repeats: Array) -> LogDensity:
        def evaluate_batch(points: Array) -> Array:
            alpha, beta = points.T
            inside = np.all(
                [
                    (s.lower <= x) & (x <= s.upper)
                    for s, x in zip(supports.values(), points.T, strict=True)
                ],
                axis=0,
            )
            log_hits = (
                compute_cauchy_log_density(positions, alpha[:, None], beta[:, None]) @ repeats
            )
            log_seen = len(hits) * np.log(compute_seen_fraction(alpha, beta))
            return np.where(inside, log_prior + log_hits - log_seen, -np.inf)

        return lambda points: apply_in_batches(
            evaluate_batch, points, len(positions), in_threads=True
        )

    # Each cluster of hits can have its own mode, close to the wall.
    starts = []
    for support, levels in zip(supports.values(), ([0.1, 0.5, 0.9], [0.002, 0.3]), strict=True):
        starts.append(support.lower + np.array(levels) * (support.upper - support.lower))
    along = supports["alpha"]
    margin = 1e-3 * (along.upper - along.lower)
    clusters = hits.sample.get_order_statistics(np.linspace(0, len(hits) - 1, 9).round())
    starts[0] = np.append(starts[0], clusters.clip(along.lower + margin, along.upper - margin))
    points = build_cartesian_product(*starts)
    points = np.unique(points.round() if along.discrete else points, axis=0)
    grid = integrate_density(log_joint(*hits.condensed), supports, points)
    # The density check uses every hit, so that it also verifies the condensing.
    in_full = log_joint(hits.sample.values, hits.sample.frequencies)
    return replace(grid, log_density=lambda at: in_full(np.column_stack([at["alpha"], at["beta"]])))
