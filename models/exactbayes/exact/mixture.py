"""A parameter whose posterior is a weighted sum of closed forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline

from exactbayes.common.arrays import Array, apply_in_batches
from exactbayes.exact.distributions import Family
from exactbayes.exact.marginals import Marginal
from exactbayes.numerics.support import Support

MAX_SLOPE_RATIO = 100.0  # of the density at a knot to its mean over a cell beside it


@dataclass(frozen=True)
class Mixture(Marginal):
    """A weighted batch of distributions of one family."""

    weights: Array
    components: Family
    moments: tuple[float, float] | None = None
    """The mean and sd, where a formula is surer of them than the sum."""
    cdf_error: float = 1e-5

    @property
    @override
    def mean(self) -> float:
        if self.moments:
            return self.moments[0]
        return float(np.sum(self.weights * self.components.mean))

    @property
    @override
    def sd(self) -> float:
        if self.moments:
            return self.moments[1]
        spread = self.components.sd**2 + (self.components.mean - self.mean) ** 2
        return float(np.sqrt(np.sum(self.weights * spread)))

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.components.support

    @override
    def density(self, x: ArrayLike) -> Array:
        return self._average(self.components.density, x)

    def compute_summed_cdf(self, x: ArrayLike) -> Array:
        """Return the CDF as a sum over the components: slower, and accurate in the far tails.

        Args:
            x: Values of the parameter, of any shape.
        """
        return np.asarray(self._average(self.components.cdf, x) / self.weights.sum())

    @override
    def cdf(self, x: ArrayLike) -> Array:
        on_line = Support(*self.support).unconstrain_values(np.asarray(x, float))
        probabilities = self._table(on_line.clip(*self._table.x[[0, -1]])).clip(0, 1)
        # The table ends where floats do, and mass can lie between there and a bound.
        return np.select(
            [np.less(x, self.support[0]), np.greater_equal(x, self.support[1])],
            [0, 1],
            probabilities,
        )

    @override
    def quantile(self, level: ArrayLike) -> Array:
        knots = self._table.x
        fine = np.interp(np.arange(0, len(knots), 1 / 256), range(len(knots)), knots)
        probabilities = np.maximum.accumulate(self._table(fine))
        return Support(*self.support).constrain_values(
            np.asarray(np.interp(np.asarray(level, float), probabilities, fine))
        )

    @cached_property
    def _table(self) -> CubicHermiteSpline:
        """The CDF as a spline, halving each cell until its middle is within `cdf_error`."""
        line = Support(*self.support)

        def tabulate_knots(knots: Array) -> Array:
            x = line.constrain_values(knots)
            with np.errstate(all="ignore"):
                slopes = np.nan_to_num(
                    self.density(x) * np.exp(line.compute_log_jacobian(knots)), posinf=0
                )
            return np.array([knots, self.compute_summed_cdf(x), slopes])

        heaviest = self.weights.argmax()
        spreads, means = (
            np.broadcast_to(x, self.weights.shape)
            for x in (self.components.sd, self.components.mean)
        )
        centre, width = means[heaviest], spreads[heaviest]
        if not np.isfinite(width):
            centre, width = (np.ravel(self.components.quantile(0.5))[heaviest],) * 2
        first = float(line.unconstrain_values(centre))
        step = min(
            float(width / np.exp(line.compute_log_jacobian(np.array(first)))),
            1.0 if line.lower == 0 else np.inf,
        )
        reach = (
            (-744, 36)
            if line.upper < np.inf
            else (-744, 700)
            if line.lower == 0
            else (-1e300, 1e300)
        )
        table = tabulate_knots(np.clip(first + step * np.arange(-2, 2.1, 1), *reach))
        for end, sign in (0, -1), (-1, 1):  # stride outwards until no mass is left
            while abs(table[1, end] + end) > 1e-9 and table[0, end] != reach[end]:
                knot = np.clip(
                    table[0, end] + sign * max(abs(table[0, end] - first) / 2, step), *reach
                )
                table = np.hstack([table, tabulate_knots(np.array([knot]))][::sign])
        table = table[:, np.unique(table[0], return_index=True)[1]]
        is_unresolved = np.ones(table.shape[1] - 1, bool)
        while is_unresolved.any():
            cells, (knots, probabilities, _) = np.flatnonzero(is_unresolved), table
            new = tabulate_knots((knots[cells] + knots[cells + 1]) / 2)
            spline, widths = CubicHermiteSpline(*table), knots[cells + 1] - knots[cells]
            errors = (
                np.abs(spline(new[0]) - new[1]) + np.abs(spline(new[0], 1) - new[2]) * widths / 8
            )
            missed = (errors > 2 * self.cdf_error) | (
                probabilities[cells + 1] - probabilities[cells] > 0.2
            )
            # A component that is all but a point has a density that no spline can follow.
            missed &= probabilities[cells + 1] - probabilities[cells] > 1e-3 * self.cdf_error
            is_unresolved[cells] = missed = missed & (widths > 1e-12 * np.abs(new[0]) + 1e-200)
            is_unresolved = np.insert(is_unresolved, cells + 1, missed)
            table = np.insert(table, cells + 1, new, 1)
        secants = np.pad(np.diff(table[1]) / np.diff(table[0]), 1, "edge").clip(0)
        steepest = MAX_SLOPE_RATIO * np.minimum(secants[1:], secants[:-1])
        table[2] = np.minimum(table[2], steepest)
        return CubicHermiteSpline(*table)

    def _average(self, function: Callable[[Array], Array], x: ArrayLike) -> Array:
        column = np.reshape(x, (-1, 1))
        averages = apply_in_batches(
            lambda at: function(at) @ self.weights, column, len(self.weights)
        )
        return averages.reshape(np.shape(x))
