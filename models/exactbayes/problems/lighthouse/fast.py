"""The same density from condensed flashes."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor


def build_model(
    flashes: Tensor, repeats: Tensor, alpha_range: Tensor, beta_range: Tensor
) -> pm.Model:
    """Return the model of Cauchy flashes.

    Args:
        flashes: Their positions along the shore.
        repeats: How many rows each stands for.
        alpha_range: The prior's bounds along the shore.
        beta_range: The prior's bounds out to sea.
    """
    with pm.Model() as model:
        alpha = pm.Uniform("alpha", alpha_range[0], alpha_range[1])
        beta = pm.Uniform("beta", beta_range[0], beta_range[1])
        pm.Potential("hits", -repeats * pt.log(beta + (flashes - alpha) ** 2 / beta))
    return model
