"""Make heavy-tailed coordinates more nearly normal, such as the log scales of a horseshoe.

Method: a sinh-arcsinh transform of each coordinate (Jones and Pewsey 2009), by maximum likelihood
on a grid. One Student-t cannot serve, since its coordinates all reach their tails together. The
Jacobian is exact, so the transform changes only the efficiency.
"""

from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array, build_cartesian_product

SKEWS = np.linspace(-0.8, 0.8, 9)
TAIL_POWERS = np.array([0.45, 0.55, 0.7, 0.85, 1.0])  # under 1 for tails heavier than normal ones


@dataclass(frozen=True)
class TailTransform:
    """Maps each coordinate x to `sinh(power * arcsinh((x - location) / scale) - skew)`."""

    location: Array
    scale: Array
    skew: Array
    power: Array

    def apply(self, points: Array) -> Array:
        """Return the transformed points.

        Args:
            points: Shape (n, d).
        """
        scores = (points - self.location) / self.scale
        return np.asarray(np.sinh(self.power * np.arcsinh(scores) - self.skew))

    def apply_inverse(self, points: Array) -> tuple[Array, Array]:
        """Return the original points, and the log Jacobian at each.

        Args:
            points: Shape (n, d).
        """
        angles = (np.arcsinh(points) + self.skew) / self.power
        derivatives = self.scale * np.cosh(angles) / self.power / np.hypot(1, points)
        return self.location + self.scale * np.sinh(angles), np.log(derivatives).sum(axis=1)


def fit_tail_transform(draws: Array) -> TailTransform:
    """Return the transform under which each coordinate is most nearly normal.

    Args:
        draws: Equally weighted, shape (n, d).
    """
    location, scale = np.median(draws, axis=0), draws.std(axis=0)
    arcs, grid = np.arcsinh((draws - location) / scale), build_cartesian_product(SKEWS, TAIL_POWERS)

    def compute_log_likelihoods(skew: float, power: float) -> Array:
        values = np.sinh(power * arcs - skew)
        return np.asarray(np.log1p(values**2).mean(axis=0) / 2 + np.log(power / values.std(axis=0)))

    best = np.argmax([compute_log_likelihoods(*row) for row in grid], axis=0)
    return TailTransform(location, scale, *grid[best].T)
