"""The best fit of one skewed distribution, against which other fits are measured."""

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.numerics.sample import Sample

OFFSETS = np.geomspace(0.03, 30, 16)  # of the threshold from the extreme value, in robust sds


def compute_normal_log_likelihood(sample: Sample) -> float:
    """Return the maximised log likelihood of a normal distribution.

    Args:
        sample: Distinct values and their frequencies.
    """
    return float(-sample.size / 2 * (1 + np.log(2 * np.pi * sample.sd**2)))


def compute_skewed_log_likelihood(sample: Sample) -> float:
    """Return the maximised log likelihood of a shifted log-normal, skewed either way.

    The threshold keeps away from the data, where the likelihood would have no bound.

    Args:
        sample: Distinct values and their frequencies.
    """
    scale = np.ptp(sample.compute_quantiles([0.16, 0.84])) / 2 or sample.sd
    step = np.diff(sample.values).min() / 2  # a rounded value stands for a step

    def compute_profile(distances: Array) -> float:
        logs = Sample(np.log(distances), sample.frequencies)
        return compute_normal_log_likelihood(logs) - logs.mean * logs.size

    sides = sample.values - sample.values[0], sample.values[-1] - sample.values
    return max(compute_profile(x + step + scale * offset) for x in sides for offset in OFFSETS)
