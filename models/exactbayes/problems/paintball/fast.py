"""The same density from tallied hits, and with no trigonometry in its loops."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor


def build_model(
    hits: Tensor,
    repeats: Tensor,
    marks: Tensor,
    wall: Tensor,
    depth: Tensor,
    on_marks: bool,
    integer: bool,
) -> pm.Model:
    """Return the model with uniform priors and the strafing-speed likelihood.

    Args:
        hits: The positions on the wall.
        repeats: How many rows each stands for.
        marks: The whole feet of the wall.
        wall: Its length, in feet.
        depth: The room's, in feet.
        on_marks: Whether hits lie on whole feet.
        integer: Whether the shooter does too.
    """
    uniform = pm.DiscreteUniform if integer else pm.Uniform
    with pm.Model() as model:
        alpha, beta = uniform("alpha", 0, wall), uniform("beta", 1, depth)

        def speed(x: Tensor) -> Tensor:
            return beta + (x - alpha) ** 2 / beta

        # 1 / speed is dtheta / dx, so its integral is the angle that the wall takes up.
        angle = pt.arctan((wall - alpha) / beta) + pt.arctan(alpha / beta)
        total = (1 / speed(marks)).sum() if on_marks else angle
        pm.Potential("hits", -repeats * (pt.log(speed(hits)) + pt.log(total)))
    return model
