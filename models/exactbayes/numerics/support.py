"""A parameter's support, and its map onto the real line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array

MAX_UNCONSTRAINED_VALUE = 1e100


@dataclass(frozen=True)
class Support:
    """An interval, mapped onto the whole real line by a log or a logit; or its whole numbers."""

    lower: float = -np.inf
    upper: float = np.inf
    discrete: bool = False

    @property
    def _bounded(self) -> tuple[bool, bool]:
        if self.discrete:
            return False, False
        return bool(self.lower > -np.inf), bool(self.upper < np.inf)

    def unconstrain_values(self, x: Array) -> Array:
        """Return the values on the real line.

        Args:
            x: Within the support.
        """
        below, above = self._bounded
        if not (below or above):
            return x
        with np.errstate(divide="ignore"):
            x = np.clip(x, self.lower, self.upper)
            rise = np.log(x - self.lower) if below else 0
            return np.asarray(rise - (np.log(self.upper - x) if above else 0))

    def constrain_values(self, u: Array) -> Array:
        """Return the values within the support.

        Args:
            u: On the real line.
        """
        match self._bounded:
            case True, True:
                gap = (self.upper - self.lower) * special.expit(-np.abs(u))
                return np.asarray(np.where(u < 0, self.lower + gap, self.upper - gap))
            case True, False:
                return np.asarray(self.lower + np.exp(u))
            case False, True:
                return np.asarray(self.upper - np.exp(-u))
        return u

    def compute_log_jacobian(self, u: Array) -> Array:
        """Return the log derivative of `constrain_values`.

        Args:
            u: On the real line.
        """
        match self._bounded:
            case True, True:
                width = np.log(self.upper - self.lower)
                return np.asarray(width - np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u))))
            case True, False:
                return u
            case False, True:
                return -u
        return np.zeros_like(u)

    @cached_property
    def resolvable_range(self) -> Array:
        """The stretch of the line within which floats tell a value from a finite bound."""
        below, above = self._bounded
        margins = np.maximum(
            np.abs([self.lower, self.upper]) * 2.0**-44, 1 / MAX_UNCONSTRAINED_VALUE
        )
        first = self.unconstrain_values(self.lower + margins[0]) if below else -np.inf
        last = self.unconstrain_values(self.upper - margins[1]) if above else np.inf
        return np.array([first, last])

    @cached_property
    def grid_range(self) -> Array:
        """The stretch of the line that a grid may cover."""
        if self.discrete:
            return np.array([self.lower, self.upper])
        open_ends = self.unconstrain_values(
            np.array([-MAX_UNCONSTRAINED_VALUE, MAX_UNCONSTRAINED_VALUE])
        )
        return np.where(self._bounded, [-1e8, 1e8], open_ends)
