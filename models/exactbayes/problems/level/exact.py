"""Given the two sigmas the levels are Gaussian, and a Kalman smoother gives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np

from exactbayes.common.arrays import Array, Real
from exactbayes.common.labels import label_elements
from exactbayes.exact.distributions import Normal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.mixing import mix_conditionals
from exactbayes.integration.grid.quadrature import integrate_on_grid
from exactbayes.numerics.support import Support


@dataclass(frozen=True)
class Smoothed(Normal):
    """Given the next level, each has the slope `gain` on it and the sd `conditional_sds`."""

    gain: Array
    conditional_sd: Array

    @override
    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        shifts = rng.normal(0, self.conditional_sd).T.copy()
        for t in reversed(range(len(shifts) - 1)):
            shifts[t] += self.gain[:, t] * shifts[t + 1]
        return np.asarray(self.location + shifts.T)

    @override
    def compute_joint_log_density(self, x: Array) -> Array:
        shifts = x - self.location
        return Normal(
            self.gain * np.roll(shifts, -1, axis=1), self.conditional_sd
        ).compute_joint_log_density(shifts)


def run_filter(
    values: Array, gaps: Array, start: Array, noise: Real, drift: Real
) -> Iterator[tuple[Real, Real, Real, Real]]:
    """Yield each period's innovation and its variance, and the level's mean and variance.

    Args:
        values: The readings, shape (n,).
        gaps: The times between them, shape (n - 1,).
        start: The mean and sd of the first level.
        noise: The variance of a reading; an array gives a filter for each of its elements.
        drift: The variance of the level's change in a unit of time, of the same shape.
    """
    mean, variance = start[0] + 0 * noise, start[1] ** 2 + 0 * noise
    for value, gap in zip(values.tolist(), [0, *gaps.tolist()], strict=True):
        variance = variance + gap * drift
        total, innovation = variance + noise, value - mean
        gain = variance / total
        mean, variance = mean + gain * innovation, gain * noise
        yield innovation, total, mean, variance


def compute_exact_posterior(
    names: list[str], values: Array, gaps: Array, scale: float, start: Array
) -> ExactPosterior:
    """Return both sds on a grid, and the levels by a Kalman smoother.

    Args:
        names: Of the periods.
        values: The readings.
        gaps: The times from each period to the next.
        scale: Of the half-normal priors on both sds.
        start: The mean and sd of the first level.
    """

    def log_joint(sigma_obs: Array, sigma_level: Array) -> Array:
        priors = Normal(0, scale).compute_joint_log_density(
            np.hstack([sigma_obs, sigma_level])
        ) + np.log(4)
        steps = run_filter(values, gaps, start, sigma_obs[:, 0] ** 2, sigma_level[:, 0] ** 2)
        deviance = sum(np.log(total) + innovation**2 / total for innovation, total, *_ in steps)
        return np.asarray(priors - (deviance + len(values) * np.log(2 * np.pi)) / 2)

    def condition_on(sigma_obs: Array, sigma_level: Array) -> Smoothed:
        steps = run_filter(
            values, gaps, start, sigma_obs[:, 0] ** 2, drift := sigma_level[:, 0] ** 2
        )
        means, variances = np.empty((2, len(values), len(drift)))
        for t, step in enumerate(steps):
            means[t], variances[t] = step[2:]
        gains, conditional_sds = np.zeros_like(means), variances.copy()
        for t in reversed(range(len(gaps))):
            gains[t] = variances[t] / (variances[t] + gaps[t] * drift)
            conditional_sds[t] = gains[t] * gaps[t] * drift
            means[t] += gains[t] * (means[t + 1] - means[t])
            variances[t] = conditional_sds[t] + gains[t] ** 2 * variances[t + 1]
        return Smoothed(means.T, np.sqrt(variances.T), gains.T, np.sqrt(conditional_sds.T))

    step = np.diff(values).std()
    starts = [[step, step / 10], [step / 10, step], [step / 2, step / 2]]
    top = integrate_on_grid(log_joint, starts, sigma_obs=Support(0), sigma_level=Support(0))
    return mix_conditionals(top, label_elements("level", {"period": names}), condition_on)
