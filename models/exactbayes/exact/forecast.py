"""The number of future events, when their rate follows a mixture of Gammas."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exactbayes.common.arrays import Array, Real
from exactbayes.exact.distributions import Gamma


@dataclass(frozen=True)
class Forecast:
    """A mixture of negative binomials. The last axis of `shape` and `scale` runs over `weights`.

    `scale` is the future exposure over the Gamma's rate. Leading axes make a batch of forecasts.
    """

    shape: Array
    scale: Array
    weights: Array

    @staticmethod
    def from_rate(rate: Gamma, exposure: float) -> "Forecast":
        """Return the negative binomial forecast of Poisson counts.

        Args:
            rate: The posterior of their rate.
            exposure: To forecast.
        """
        return Forecast(np.array([rate.shape]), np.array([exposure / rate.rate]), np.ones(1))

    @staticmethod
    def from_means(means: Array, excess: Real, weights: Array) -> "Forecast":
        """Return a mixture of negative binomials.

        Args:
            means: Of the components.
            excess: Each variance is the mean times `1 + excess`.
            weights: Of the components.
        """
        excess = np.maximum(excess, 1e-9) * np.ones_like(means)
        return Forecast(means / excess, excess, weights)

    def inflate_variance(self, ratio: float) -> "Forecast":
        """Return the forecast of overdispersed counts.

        Args:
            ratio: Their variance given the rate, over the Poisson one.
        """
        return (
            Forecast.from_means(self.shape * self.scale, self.scale + ratio - 1, self.weights)
            if ratio > 1
            else self
        )

    def summary(self, prob: float) -> dict[str, float]:
        """Return the mean and the interval's ends, by name.

        Args:
            prob: The mass of the equal-tailed interval.
        """
        lower, upper = self.interval(prob)
        return {"mean": self.mean, "lower": int(lower), "upper": int(upper)}

    @property
    def mean(self) -> Real:
        """The expected count."""
        return (self.shape * self.scale) @ self.weights

    def compute_log_probability(self, count: ArrayLike) -> Real:
        """Return the log probability of exactly `count` events.

        Args:
            count: Numbers of events, of any shape.
        """
        k = np.asarray(count, float)[..., None]
        log_coefficient = -np.log(k + self.shape) - special.betaln(self.shape, k + 1)
        probability = special.xlogy(k, self.scale) - (k + self.shape) * np.log1p(self.scale)
        return special.logsumexp(log_coefficient + probability, axis=-1, b=self.weights)

    def probability(self, count: ArrayLike) -> Real:
        """Return the probability of exactly `count` events.

        Args:
            count: Numbers of events, of any shape.
        """
        return np.exp(self.compute_log_probability(count))

    def at_least(self, count: ArrayLike) -> Real:
        """Return the probability of `count` or more events.

        Args:
            count: Numbers of events, of any shape.
        """
        k = np.ceil(np.asarray(count, float))[..., None]
        tail = special.betainc(np.maximum(k, 1), self.shape, self.scale / (1 + self.scale))
        return np.where(k > 0, tail, 1) @ self.weights

    def quantile(self, level: float) -> Real:
        """Return the smallest count whose CDF reaches the level.

        Args:
            level: A probability.
        """
        shape, scale = (x.reshape(-1, len(self.weights)) for x in (self.shape, self.scale))
        mean = (shape * scale) @ self.weights
        sd = np.sqrt((shape * scale * (1 + scale)) @ self.weights)
        guess = np.maximum(np.round(mean + sd * special.ndtri(level)), 0)
        short, enough = np.full(len(mean), -1.0), np.full(len(mean), np.inf)
        rows, stride = np.arange(len(mean)), 1.0
        # Stride away from the guess until the answer is bracketed, then bisect.
        while len(rows):
            reached = (
                Forecast(shape[rows], scale[rows], self.weights).at_least(guess + 1) <= 1 - level
            )
            enough[rows[reached]], short[rows[~reached]] = guess[reached], guess[~reached]
            middle = np.floor((short[rows] + enough[rows]) / 2)
            guess = np.where(
                reached, np.maximum(guess - stride, middle), np.minimum(guess + stride, middle)
            )
            unsettled = (guess > short[rows]) & (guess < enough[rows])
            rows, guess, stride = rows[unsettled], guess[unsettled], 2.0 * stride
        return enough.reshape(self.shape.shape[:-1])[()]

    def interval(self, prob: float = 0.95) -> tuple[Real, Real]:
        """Return the lower and upper counts.

        Args:
            prob: The mass of the equal-tailed interval.
        """
        return self.quantile((1 - prob) / 2), self.quantile((1 + prob) / 2)
