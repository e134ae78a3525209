"""CDFs from masses at evenly spaced nodes."""

import numpy as np
from scipy import interpolate

from exactbayes.common.arrays import Array


def build_cumulative_spline(mass: Array) -> interpolate.BSpline:
    """Return the running integral, as a function of the fractional node index.

    Args:
        mass: At equally spaced nodes, along the last axis.
    """
    nodes = np.arange(mass.shape[-1])
    degree = min(5, len(nodes) - 1)
    return interpolate.make_interp_spline(nodes, mass, k=degree, axis=-1).antiderivative()


def estimate_cumulative_error(mass: Array) -> float:
    """Return the error of that integral, from the one on every second node.

    Args:
        mass: At equally spaced nodes, along the last axis.
    """
    nodes = np.arange(len(mass) - 1)
    return float(
        np.abs(
            build_cumulative_spline(2 * mass[::2])(nodes / 2) - build_cumulative_spline(mass)(nodes)
        ).max()
        / 3
    )
