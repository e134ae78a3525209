"""Where chains begin. With much data, a default start is too far from the mass to reach it."""

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.numerics.modes import Mode, find_modes

MAX_SEARCHED_PARAMETERS = 3  # with more parameters, the mode may be deep in a funnel


def find_starting_modes(logp: LogDensity, initial: Array, search: bool = False) -> list[Mode]:
    """Return the density's modes; failing those, the initial point with a unit scale.

    Args:
        logp: Maps points (n, d) to log densities (n,).
        initial: PyMC's initial point, shape (d,).
        search: Whether to look for them with up to eight parameters.
    """
    size = len(initial)
    offsets = np.vstack([np.zeros(size), 2 * np.eye(size), -2 * np.eye(size)])
    modes = find_modes(logp, initial + offsets) if search or size <= MAX_SEARCHED_PARAMETERS else []
    return modes or [Mode(initial, np.eye(size), 0.0)]


def draw_start(modes: list[Mode], rng: np.random.Generator) -> Array:
    """Return a point near one of the modes, dispersed enough for R-hat to have a meaning.

    Args:
        modes: Largest mass first.
        rng: The random generator.
    """
    chosen = modes[np.argmax([mode.log_mass + rng.gumbel() for mode in modes])]
    return chosen.position + chosen.covariance_factor @ rng.uniform(-1.5, 1.5, len(chosen.position))
