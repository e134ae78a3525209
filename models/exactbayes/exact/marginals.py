"""The exact distribution of one parameter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from exactbayes.common.arrays import Array, Real
from exactbayes.common.validation import require_probability


class Marginal(ABC):
    """`mean` and `sd` are NaN where the moment does not exist."""

    discrete = False
    effective_size = np.inf
    """Where its error is random: the number of independent draws that would have as much."""

    @property
    @abstractmethod
    def mean(self) -> Real:
        """NaN if it does not exist."""

    @property
    @abstractmethod
    def sd(self) -> Real:
        """NaN if it does not exist."""

    @abstractmethod
    def density(self, x: ArrayLike) -> Array:
        """Return the density; of a discrete parameter, the probability.

        Args:
            x: Values of the parameter, of any shape.
        """

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array:
        """Return the probability of a value at or below `x`.

        Args:
            x: Values of the parameter, of any shape.
        """

    @abstractmethod
    def quantile(self, level: ArrayLike) -> Array:
        """Return the smallest value whose CDF reaches the level.

        Args:
            level: Probabilities, of any shape.
        """

    @property
    def support(self) -> tuple[float, float]:
        """The lower and upper bounds."""
        return -np.inf, np.inf

    def log_density(self, x: ArrayLike) -> Array:
        """Return the log of `density`.

        Args:
            x: Values of the parameter, of any shape.
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.density(x)))

    def credible_interval(self, prob: float = 0.95) -> tuple[float, float]:
        """Return the equal-tailed interval.

        Args:
            prob: The mass of the equal-tailed interval.
        """
        require_probability(prob=prob)
        return float(self.quantile((1 - prob) / 2)), float(self.quantile((1 + prob) / 2))


@dataclass(frozen=True, kw_only=True)
class Integrated(Marginal):
    """One whose mean and sd come from a quadrature."""

    moments: Array

    @property
    @override
    def mean(self) -> float:
        return float(self.moments[0])

    @property
    @override
    def sd(self) -> float:
        return float(self.moments[1])


@dataclass(frozen=True)
class Discrete(Marginal):
    """Probabilities on increasing values."""

    values: Array
    probabilities: Array
    bounds: tuple[float, float] = (-np.inf, np.inf)
    effective_size: float = np.inf
    discrete = True

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.bounds

    @property
    @override
    def mean(self) -> float:
        return float(self.probabilities @ self.values)

    @property
    @override
    def sd(self) -> float:
        return float(np.sqrt(self.probabilities @ (self.values - self.mean) ** 2))

    @property
    def mode(self) -> float:
        """The most probable value."""
        return float(self.values[self.probabilities.argmax()])

    def snap_values(self, x: Array) -> Array:
        """Return `x`, with each value that is one of the support but for rounding made exact.

        Args:
            x: Values of the parameter, of any shape.
        """
        nearest = self.values[np.searchsorted((self.values[1:] + self.values[:-1]) / 2, x)]
        return np.where(np.isclose(x, nearest, rtol=1e-5, atol=1e-9), nearest, x)

    @cached_property
    def _cumulative(self) -> Array:
        return np.append(0, self.probabilities.cumsum()).clip(0, 1)

    @override
    def density(self, x: ArrayLike) -> Array:
        nearest = np.searchsorted(self.values[:-1], x)
        return np.where(self.values[nearest] == x, self.probabilities[nearest], 0.0)

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(self._cumulative[np.searchsorted(self.values, x, side="right")])

    @override
    def quantile(self, level: ArrayLike) -> Array:
        rounding = 1e-13
        reached = np.searchsorted(self._cumulative[1:-1] + rounding, level)
        return np.asarray(self.values[reached])


@dataclass(frozen=True)
class Frozen(Marginal):
    """A frozen SciPy distribution, such as `scipy.stats.beta(3, 5)`."""

    distribution: Any

    @property
    @override
    def discrete(self) -> bool:  # type: ignore[override]
        return hasattr(self.distribution, "pmf")

    @property
    @override
    def support(self) -> tuple[float, float]:
        lower, upper = self.distribution.support()
        return lower, upper

    @property
    @override
    def mean(self) -> float:
        return float(np.nan_to_num(self.distribution.mean(), nan=np.nan, posinf=np.nan))

    @property
    @override
    def sd(self) -> float:
        return float(np.nan_to_num(self.distribution.std(), nan=np.nan, posinf=np.nan))

    @override
    def density(self, x: ArrayLike) -> Array:
        return np.asarray(self.distribution.pmf(x) if self.discrete else self.distribution.pdf(x))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(self.distribution.cdf(x))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(self.distribution.ppf(level))


@dataclass(frozen=True)
class Binned(Marginal):
    """Whole numbers, too many to list. Those from one edge up to the next are equally likely."""

    edges: Array
    probabilities: Array
    bounds: tuple[float, float]
    discrete = True

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.bounds

    @cached_property
    def _cumulative(self) -> Array:
        return np.append(0, self.probabilities.cumsum()).clip(0, 1)

    @property
    def _centres(self) -> Array:
        return np.asarray((self.edges[1:] + self.edges[:-1] - 1) / 2)

    @property
    @override
    def mean(self) -> float:
        return float(self.probabilities @ self._centres)

    @property
    @override
    def sd(self) -> float:
        squares = (self._centres - self.mean) ** 2 + (np.diff(self.edges) ** 2 - 1) / 12
        return float(np.sqrt(self.probabilities @ squares))

    @property
    def mode(self) -> float:
        """The most probable value."""
        return float(self._centres[(self.probabilities / np.diff(self.edges)).argmax()].round())

    @override
    def density(self, x: ArrayLike) -> Array:
        masses = np.pad(self.probabilities / np.diff(self.edges), 1)
        return np.asarray(masses[np.searchsorted(self.edges, x, "right")] * (np.mod(x, 1) == 0))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(np.interp(np.floor(x) + 1, self.edges, self._cumulative))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        ends = np.interp(np.asarray(level), self._cumulative, self.edges)
        return np.asarray(np.maximum(np.ceil(ends) - 1, self.edges[0]))
