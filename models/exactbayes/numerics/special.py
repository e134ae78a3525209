"""Special functions, where the plain formula would lose its digits."""

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array


def compute_log_rising_factorial(a: Array, k: Array) -> Array:
    """Return log(Gamma(a + k) / Gamma(a) / a^k), by Stirling's series where the logs cancel.

    Args:
        a: Positive.
        k: From 0 up, of a shape that broadcasts with `a`.
    """
    series = (a + k - 0.5) * np.log1p(k / a) - k - k / (12 * a * (a + k))
    direct = special.gammaln(a + k) - special.gammaln(a) - k * np.log(a)
    return np.asarray(np.where(a > 1e4, series, direct))
