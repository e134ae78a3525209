"""The paintball shooter (Downey, *Think Bayes*).

The shooter turns at a steady pace, so the aim sweeps over the wall at the strafing speed, and a
spot is hit in proportion to the time that the aim spends on it.
"""

import pymc as pm
import pytensor.tensor as pt

from exactbayes.common.arrays import Array, Real


def strafing_speed(x: Real, alpha: Real, beta: Real) -> Real:
    """Return how fast the aim moves along the wall, in feet per radian.

    Args:
        x: A position on the wall, in feet.
        alpha: The shooter's position along the wall, in feet.
        beta: The distance from the wall, in feet.
    """
    theta = pt.arctan2(x - alpha, beta)
    return beta / pt.cos(theta) ** 2


def build_model(hits: Array, wall: float, depth: float, on_marks: bool, integer: bool) -> pm.Model:
    """Return the model with uniform priors and the strafing-speed likelihood.

    Args:
        hits: The positions on the wall.
        wall: Its length, in feet.
        depth: The room's, in feet.
        on_marks: Whether hits lie on whole feet.
        integer: Whether the shooter does too.
    """
    uniform = pm.DiscreteUniform if integer else pm.Uniform
    with pm.Model() as model:
        alpha = uniform("alpha", 0, wall)
        beta = uniform("beta", 1, depth)
        if on_marks:
            dwell = 1 / strafing_speed(pt.arange(wall // 1 + 1), alpha, beta)
            pm.Categorical("hits", dwell / dwell.sum(), observed=hits)
        else:  # along a whole line, 1 / speed is a Cauchy density
            pm.Truncated("hits", pm.Cauchy.dist(alpha, beta), 0, wall, observed=hits)
    return model
