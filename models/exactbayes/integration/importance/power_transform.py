"""Make skewed coordinates more nearly normal, where a symmetric proposal would get vast weights.

Method: a power for each coordinate by weighted maximum likelihood (Box and Cox 1964). The Jacobian
is exact, so the estimand is unchanged. Without the transform, rare large weights in the tail of a
log sd make the stated error too small.
"""

from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array

POWERS = np.outer([-1, 1], [0.04, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5]).ravel()  # for each sd
MIN_LOG_LIKELIHOOD_GAIN = 4.0  # the gain in log likelihood that is worth a power
ONSET, SOFTNESS = -3.0, 0.3  # where the power levels off, and how gently at its floor


@dataclass(frozen=True)
class PowerTransform:
    """Box and Cox's power of some `columns`, made linear far out so that it maps the whole line.

    The log of an sd that may be zero has a long tail, which a power draws in.
    """

    columns: Array
    location: Array
    scale: Array
    powers: Array

    def apply(self, points: Array) -> Array:
        """Return the transformed points.

        Args:
            points: Shape (n, d).
        """
        new = points.copy()
        scores = (points[:, self.columns] - self.location) / self.scale
        new[:, self.columns] = _apply_softplus_map(
            self.powers * scores + ONSET, _compute_gain(self.powers)
        )[0]
        return new

    def apply_inverse(self, points: Array) -> tuple[Array, Array]:
        """Return the original points, and the log Jacobian at each.

        Args:
            points: Shape (n, d).
        """
        old, units = points.copy(), self.scale / self.powers
        x, log_slopes = _apply_softplus_map(points[:, self.columns], 1 / _compute_gain(self.powers))
        old[:, self.columns] = self.location + units * (x - ONSET)
        return old, (log_slopes + np.log(np.abs(units))).sum(axis=1)


def fit_power_transform(points: Array, weights: Array) -> PowerTransform | None:
    """Return twice the power that makes each coordinate most nearly normal; None if none is skewed.

    Args:
        points: Shape (n, d).
        weights: Of the points, which sum to 1.
    """
    location = weights @ points
    spread = np.sqrt(weights @ (points - location) ** 2)

    def fit(power: Array) -> Array:
        new, log_slopes = _apply_softplus_map(
            power * (points - location) / spread + ONSET, _compute_gain(power)
        )
        variances = weights @ (new - weights @ new) ** 2
        return np.asarray(weights @ log_slopes + np.log(power**2 / variances) / 2)

    gains = np.array([fit(power) for power in POWERS]) / (weights @ weights)
    powers = POWERS[gains.argmax(axis=0)]
    if not len(
        columns := np.flatnonzero(
            (gains.max(axis=0) > MIN_LOG_LIKELIHOOD_GAIN) & (np.abs(powers) >= 0.1)
        )
    ):
        return None
    return PowerTransform(columns, location[columns], spread[columns], 2 * powers[columns])


def _compute_gain(powers: Array) -> Array:
    return np.asarray(np.exp(-ONSET) / (np.abs(powers) * SOFTNESS))


def _apply_softplus_map(x: Array, gain: Array) -> tuple[Array, Array]:
    """With its log slope, which rises from 0 to log(gain). `1 / gain` gives the inverse."""
    near = np.maximum(x, -50)
    plus = np.maximum(near, 0) + np.log1p(np.exp(-np.abs(near)))
    remainder = np.log(-np.expm1(-gain * plus))
    return gain * plus + remainder + (x - near), np.log(gain) + near - plus - remainder
