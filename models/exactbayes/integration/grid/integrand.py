"""A log density with every continuous parameter moved onto the whole real line."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array, LogDensity, apply_in_batches
from exactbayes.numerics.support import Support

MAX_CELLS = 4_000_000


@dataclass(frozen=True)
class Integrand:
    """A log density on the unconstrained scale, with its Jacobian."""

    log_density: LogDensity
    supports: Sequence[Support]
    """Discrete ones come first."""
    max_cells: int = MAX_CELLS

    @property
    def discrete(self) -> int:
        """The number of leading discrete parameters."""
        return sum(support.discrete for support in self.supports)

    def unconstrain_values(self, points: Array) -> Array:
        """Return the points on the real line.

        Args:
            points: Values of the parameters, shape (n, d).
        """
        columns = zip(self.supports, points.T, strict=True)
        return np.column_stack([support.unconstrain_values(x) for support, x in columns])

    def constrain_values(self, points: Array) -> Array:
        """Return the values of the parameters.

        Args:
            points: On the real line, shape (n, d).
        """
        columns = zip(self.supports, points.T, strict=True)
        return np.column_stack([support.constrain_values(u) for support, u in columns])

    def __call__(self, points: Array) -> Array:
        """Return the log density at each point; minus infinity where it is NaN.

        Args:
            points: On the real line, shape (n, d).
        """
        if not len(points):
            return np.empty(0)
        with np.errstate(all="ignore"):
            values = apply_in_batches(self._extrapolate, points, len(self.supports))
        return np.where(np.isnan(values), -np.inf, values)

    def _extrapolate(self, points: Array) -> Array:
        """Closer to a bound than floats can tell, follow the power law seen just before."""
        inside = points.clip(*np.transpose([support.resolvable_range for support in self.supports]))
        values = self._evaluate_inside(inside)
        gradients = np.zeros_like(values)
        for axis, support in enumerate(self.supports):
            beyond = points[:, axis] - inside[:, axis]
            if len(rows := np.flatnonzero(beyond)):
                inner = inside[rows]
                inner[:, axis] -= 3 * np.sign(beyond[rows])
                inner[:, axis] = support.unconstrain_values(
                    support.constrain_values(inner[:, axis])
                )
                gradient = (values[rows] - self._evaluate_inside(inner)) / (inside[rows] - inner)[
                    :, axis
                ]
                gradients[rows] += np.minimum(
                    gradient * beyond[rows], 0
                )  # a rise would have no end
        return values + gradients

    def _evaluate_inside(self, points: Array) -> Array:
        columns = zip(self.supports, points.T, strict=True)
        jacobian = sum(support.compute_log_jacobian(u) for support, u in columns)
        return self.log_density(self.constrain_values(points)) + jacobian
