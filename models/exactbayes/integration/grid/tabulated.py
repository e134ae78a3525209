"""Marginal distributions, read from a lattice by splines."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from exactbayes.common.arrays import Array
from exactbayes.exact.marginals import Discrete, Integrated
from exactbayes.integration.grid.axes import Axis
from exactbayes.integration.grid.lattice import Lattice
from exactbayes.numerics.splines import build_cumulative_spline
from exactbayes.numerics.support import Support


@dataclass(frozen=True)
class Tabulated(Integrated):
    """A continuous distribution, given by its mass at the nodes of an axis."""

    interval: Support
    axis: Axis
    mass: Array

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.interval.lower, self.interval.upper

    @override
    def density(self, x: ArrayLike) -> Array:
        assert self.axis.warp
        with np.errstate(all="ignore"):
            u = self.interval.unconstrain_values(np.asarray(x, float))
            scale_factor = self.axis.warp.compute_derivative(u) / np.exp(
                self.interval.compute_log_jacobian(u)
            )
            per_node = self._cumulative(self.axis.find_index(u), nu=1, extrapolate=False)
            return np.asarray(np.nan_to_num(per_node * scale_factor / self.axis.step).clip(0))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        index = self.axis.find_index(self.interval.unconstrain_values(np.asarray(x, float)))
        return np.asarray(self._cumulative(np.clip(index, 0, self.axis.size - 1)).clip(0, 1))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        index = np.interp(np.asarray(level, float), *self._fine_cdf)
        return self.interval.constrain_values(self.axis.locate_nodes(np.asarray(index)))

    @cached_property
    def _cumulative(self) -> BSpline:
        return build_cumulative_spline(self.mass)

    @cached_property
    def _fine_cdf(self) -> tuple[Array, Array]:
        """Levels of the CDF, and the fractional nodes at which it reaches them."""
        fine = np.linspace(0, self.axis.size - 1, max(20_000, 4 * self.axis.size))
        return np.maximum.accumulate(self._cumulative(fine)), fine


def compute_axis_marginal(lattice: Lattice, axis: int) -> Tabulated | Discrete:
    """Return the marginal of a parameter that the lattice does not shear.

    Args:
        lattice: The grid.
        axis: Its index.
    """
    mass, support = (
        lattice.sum_over_other_axes(lattice.mass, axis),
        lattice.integrand.supports[axis],
    )
    if support.discrete:
        return Discrete(lattice.axes[axis].nodes, mass, (support.lower, support.upper))
    return Tabulated(support, lattice.axes[axis], mass, moments=lattice.compute_moments(axis))
