"""What was done to draws after they were made, and would mislead the tests."""

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.marginals import Marginal

WINDOW = 8
NOTABLE_STEP = 0.002  # of the CDF


def detect_rounding_step(x: Array, marginal: Marginal) -> float:
    """Return the step to which draws of a continuous parameter were rounded, if it matters; else 0.

    Args:
        x: The draws of one parameter, shape (chains, draws).
        marginal: The posterior of one parameter.
    """
    if marginal.discrete:
        return 0.0
    distinct, moves = np.unique(x), np.count_nonzero(np.diff(x))
    if len(distinct) < 2 or 2 * len(distinct) > moves:
        return 0.0
    gaps = np.diff(distinct)
    step, middle = float(np.quantile(gaps, 0.6, method="lower")), marginal.quantile(0.5)
    if np.isclose(gaps, step, rtol=0.05, atol=0).mean() < 0.3:
        return 0.0
    mass = marginal.cdf(middle + step / 2) - marginal.cdf(middle - step / 2)
    return step if mass > NOTABLE_STEP else 0.0


def has_copied_draws(draws: Columns, continuous: bool) -> bool:
    """Return whether chains, or stretches of them, repeat each other.

    Args:
        draws: By parameter, each of shape (chains, draws).
        continuous: Whether the parameters are, so that no stretch repeats by chance.
    """
    for x in list(draws.values())[:3]:
        if (
            len({chain.tobytes() for chain in x}) < len(x)
            and np.count_nonzero(np.diff(x), axis=1).min() > 30
        ):
            return True
        moves = x.ravel()[np.diff(x.ravel(), prepend=np.nan) != 0]
        if continuous and len(moves) > 10 * WINDOW and len(np.unique(moves)) > 50:
            stretches = np.convolve(moves - moves[0], np.sqrt(np.arange(2, WINDOW + 2)), "valid")
            if len(np.unique(stretches)) < 0.8 * len(stretches):
                return True
    return False
