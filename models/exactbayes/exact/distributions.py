"""The conjugate families. Array parameters make a batch of distributions.

SciPy's frozen distributions would do, but importing them doubles the time of an exact answer.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exactbayes.common.arrays import Array, Real
from exactbayes.exact.marginals import Marginal


@dataclass(frozen=True)
class Family(Marginal):
    """A distribution in closed form, whose parameters may be arrays for a batch."""

    @abstractmethod
    @override
    def log_density(self, x: ArrayLike) -> Array: ...

    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        """Return random values.

        Args:
            rng: The random generator.
            size: Their number; by default one for each member of the batch.
        """
        return self.quantile(rng.random(size or np.shape(self.mean)))

    @override
    def density(self, x: ArrayLike) -> Array:
        return np.asarray(np.exp(self.log_density(x)))

    def compute_joint_log_density(self, x: Array) -> Array:
        """Return the log density of the elements along the last axis, independent by default.

        Args:
            x: Values of the parameter, of any shape.
        """
        return np.asarray(self.log_density(x).sum(axis=-1))

    def take(self, index: Real) -> Self:
        """Return part of a batch.

        Args:
            index: A NumPy index into it.
        """
        arrays = np.broadcast_arrays(*vars(self).values())
        return replace(self, **{n: x[index] for n, x in zip(vars(self), arrays, strict=True)})


@dataclass(frozen=True)
class Gamma(Family):
    """With a shape and a rate, not a scale."""

    shape: Real
    rate: Real

    def __str__(self) -> str:
        return f"Gamma(shape {self.shape:.10g}, rate {self.rate:.6g})"

    @property
    @override
    def mean(self) -> Real:
        return self.shape / self.rate

    @property
    @override
    def sd(self) -> Real:
        return np.sqrt(self.shape) / self.rate

    @property
    @override
    def support(self) -> tuple[float, float]:
        return 0, np.inf

    @property
    def log_normaliser(self) -> Real:
        """The log integral of the unnormalised density."""
        return special.gammaln(self.shape) - self.shape * np.log(self.rate)

    def add_counts(self, events: Real, exposure: Real) -> "Gamma":
        """Return the posterior after Poisson counts.

        Args:
            events: Added to the shape.
            exposure: Added to the rate.
        """
        return Gamma(self.shape + events, self.rate + exposure)

    @override
    def log_density(self, x: ArrayLike) -> Array:
        scaled = self.rate * np.asarray(x)
        kernel = special.xlogy(self.shape - 1, scaled) - scaled
        return np.asarray(kernel + np.log(self.rate) - special.gammaln(self.shape))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        x = np.maximum(x, 0.0)
        with np.errstate(divide="ignore", over="ignore"):
            # Small shapes put real mass where rate * x underflows; there the CDF is a power.
            log_scaled = np.log(x) + np.log(self.rate)
            power = np.exp(self.shape * log_scaled - special.gammaln(self.shape + 1))
        default = special.gammainc(self.shape, self.rate * x)
        return np.asarray(np.where(log_scaled < -600, power, default))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(special.gammaincinv(self.shape, level) / self.rate)

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        return np.asarray(rng.gamma(self.shape, 1 / self.rate, size))


@dataclass(frozen=True)
class Normal(Family):
    """With a mean and an sd."""

    location: Real
    scale: Real

    @property
    @override
    def mean(self) -> Real:
        return self.location

    @property
    @override
    def sd(self) -> Real:
        return self.scale

    @override
    def log_density(self, x: ArrayLike) -> Array:
        score = (np.asarray(x) - self.location) / self.scale
        return np.asarray(-(score**2 + np.log(2 * np.pi)) / 2 - np.log(self.scale))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(special.ndtr((np.asarray(x) - self.location) / self.scale))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(self.location + self.scale * special.ndtri(np.asarray(level)))

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        return np.asarray(rng.normal(self.location, self.scale, size))


def compute_lognormal_log_density(x: Array, median: Real, spread: Real) -> Array:
    """Return the log density of a log-normal distribution.

    Args:
        x: Values of the parameter, of any shape.
        median: Positive.
        spread: The sd of the log.
    """
    return np.asarray(Normal(np.log(median), spread).log_density(np.log(x)) - np.log(x))


@dataclass(frozen=True)
class Beta(Family):
    """With the two shapes `a` and `b`."""

    a: Real
    b: Real

    def __str__(self) -> str:
        return f"Beta({self.a:.10g}, {self.b:.10g})"

    @property
    @override
    def mean(self) -> Real:
        return self.a / (self.a + self.b)

    @property
    @override
    def sd(self) -> Real:
        return np.sqrt(self.mean * self.b / (self.a + self.b) / (self.a + self.b + 1))

    @property
    @override
    def support(self) -> tuple[float, float]:
        return 0, 1

    @override
    def log_density(self, x: ArrayLike) -> Array:
        x = np.asarray(x)
        kernel = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        inside = np.greater_equal(x, 0) & np.less_equal(x, 1)
        return np.where(inside, kernel - special.betaln(self.a, self.b), -np.inf)

    @override
    def cdf(self, x: ArrayLike) -> Array:
        a, b, x = np.broadcast_arrays(self.a, self.b, np.clip(x, 0, 1))
        if np.size(self.a) < 100 or not (is_large := np.minimum(a, b) > 1_000).any():
            return np.asarray(special.betainc(a, b, x))
        # SciPy is slow on a large batch of those, and one Edgeworth term is good to 2e-5 there.
        z, skew = (x - self.mean) / self.sd, 2 * (b - a) / np.sqrt(a * b * (a + b))
        values, exact = np.array(special.ndtr(z - skew * (z.clip(-9, 9) ** 2 - 1) / 6)), ~is_large
        values[exact] = special.betainc(a[exact], b[exact], x[exact])
        return values

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(special.betaincinv(self.a, self.b, level))

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        return np.asarray(rng.beta(self.a, self.b, size))


@dataclass(frozen=True)
class GammaRatio(Family):
    """`scale` times a Gamma(a, 1) over a Gamma(b, 1): a scaled beta prime."""

    a: Real
    b: Real
    scale: Real

    @staticmethod
    def from_gammas(top: Gamma, bottom: Gamma) -> "GammaRatio":
        """Return the distribution of the ratio of two independent Gammas.

        Args:
            top: The numerator.
            bottom: The denominator.
        """
        return GammaRatio(top.shape, bottom.shape, bottom.rate / top.rate)

    @property
    @override
    def mean(self) -> Real:
        return self.scale * self.a / (self.b - 1 if self.b > 1 else np.nan)

    @property
    @override
    def sd(self) -> Real:
        return self.mean * np.sqrt(
            (self.a + self.b - 1) / self.a / (self.b - 2 if self.b > 2 else np.nan)
        )

    @property
    @override
    def support(self) -> tuple[float, float]:
        return 0, np.inf

    @override
    def log_density(self, x: ArrayLike) -> Array:
        y = np.divide(x, self.scale)
        kernel = special.xlogy(self.a - 1, y) - (self.a + self.b) * np.log1p(y)
        return np.asarray(kernel - special.betaln(self.a, self.b) - np.log(self.scale))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        x = np.clip(x, 0, 1e300)
        return np.asarray(special.betainc(self.a, self.b, x / (x + self.scale)))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        complement = special.betaincinv(self.b, self.a, np.subtract(1, level))
        return np.asarray(self.scale * special.betaincinv(self.a, self.b, level) / complement)


@dataclass(frozen=True)
class AffineDistribution(Family):
    """`shift + scale * base`, for a scale above 0."""

    base: Family
    shift: Real
    scale: Real
    support: tuple[float, float] = (-np.inf, np.inf)

    @property
    @override
    def mean(self) -> Real:
        return self.shift + self.scale * self.base.mean

    @property
    @override
    def sd(self) -> Real:
        return self.scale * self.base.sd

    @override
    def log_density(self, x: ArrayLike) -> Array:
        return np.asarray(
            self.base.log_density((np.asarray(x) - self.shift) / self.scale) - np.log(self.scale)
        )

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return self.base.cdf((np.asarray(x) - self.shift) / self.scale)

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(self.shift + self.scale * self.base.quantile(level))


@dataclass(frozen=True)
class StudentT(Family):
    """With a location and a scale."""

    degrees_of_freedom: Real
    location: Real = 0.0
    scale: Real = 1.0

    @property
    @override
    def mean(self) -> Real:
        return self.location if self.degrees_of_freedom > 1 else np.nan

    @property
    @override
    def sd(self) -> Real:
        return (
            self.scale * np.sqrt(self.degrees_of_freedom / (self.degrees_of_freedom - 2))
            if self.degrees_of_freedom > 2
            else np.nan
        )

    @override
    def log_density(self, x: ArrayLike) -> Array:
        nu, score = self.degrees_of_freedom, (np.asarray(x) - self.location) / self.scale
        constant = special.betaln(nu / 2, 0.5) + np.log(self.scale * np.sqrt(nu))
        return np.asarray(-(nu + 1) / 2 * np.log1p(score**2 / nu) - constant)

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(
            special.stdtr(self.degrees_of_freedom, (np.asarray(x) - self.location) / self.scale)
        )

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(
            self.location + self.scale * special.stdtrit(self.degrees_of_freedom, level)
        )


@dataclass(frozen=True)
class InverseChi(Family):
    """An sd whose precision, its inverse square, has this Gamma distribution."""

    precision: Gamma

    @property
    @override
    def mean(self) -> Real:
        return np.sqrt(self.precision.rate) / special.poch(self.precision.shape - 0.5, 0.5)

    @property
    @override
    def sd(self) -> Real:
        return np.sqrt(self.precision.rate / (self.precision.shape - 1) - self.mean**2)

    @property
    @override
    def support(self) -> tuple[float, float]:
        return 0, np.inf

    @override
    def log_density(self, x: ArrayLike) -> Array:
        return np.asarray(self.precision.log_density(np.power(x, -2.0)) + np.log(2) - 3 * np.log(x))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(1 - self.precision.cdf(np.maximum(x, 1e-100) ** -2.0))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(self.precision.quantile(np.subtract(1, level)) ** -0.5)
