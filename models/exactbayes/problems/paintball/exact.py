"""The shooter's posterior on a grid.

A steadily turning aim lands on a line by the Cauchy distribution, here cut down to the wall.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Real
from exactbayes.families.cauchy.exact import compute_cauchy_log_density, compute_cauchy_posterior
from exactbayes.families.cauchy.hits import Hits
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.support import Support


@dataclass(frozen=True)
class Room:
    """The wall, the depth, and whether positions are whole numbers."""

    wall: float = 30.0
    depth: float = 50.0
    on_marks: bool = True
    """Hits land on the whole numbers from 0 to `wall`, and not anywhere in between."""
    integer: bool = False
    """The shooter stands on whole numbers too, as in the book."""

    @property
    def supports(self) -> dict[str, Support]:
        """Of the uniform priors, by name."""
        return {
            "alpha": Support(0, self.wall, self.integer),
            "beta": Support(1, self.depth, self.integer),
        }

    def compute_wall_probability(self, alpha: Real, beta: Real) -> Real:
        """Return the Cauchy density summed over the marks, or integrated along the segment.

        Args:
            alpha: The shooter's position along the wall, in feet.
            beta: The distance from the wall, in feet.
        """
        z = 1j * beta - alpha
        if self.on_marks:
            # The sum of 1 / (mark + z) telescopes into two digammas.
            return (special.psi(z) - special.psi(self.wall // 1 + 1 + z)).imag / np.pi
        return np.angle(z / (self.wall + z)) / np.pi

    def hit_chance(self, x: Real, alpha: Real, beta: Real) -> Real:
        """Return the probability of a hit on the mark `x`, or the density of one at `x`.

        Args:
            x: A position on the wall, in feet.
            alpha: The shooter's position along the wall, in feet.
            beta: The distance from the wall, in feet.
        """
        return np.exp(compute_cauchy_log_density(x, alpha, beta)) / self.compute_wall_probability(
            alpha, beta
        )


def compute_exact_posterior(hits: Hits, room: Room) -> GridPosterior:
    """Return the shooter's position on a grid.

    Args:
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    return compute_cauchy_posterior(hits, room.supports, room.compute_wall_probability)
