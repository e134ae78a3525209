"""The same density, with equal values gathered, and the means as a centre and a gap."""

from typing import override

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rescaled


class CentreAndGap(Rescaled):
    """The weighted mean of the two, which the data fix well, and the log of their distance."""

    ndim_supp = 1
    signature = "(k),()->(k)"

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        start, weight = inputs[2:]
        gap, unit = value[1] - value[0], start[1] - start[0]
        return pt.stack([(value[1] - weight * gap - start.mean()) / unit, pt.log(gap / unit)])

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        start, weight = inputs[2:]
        offsets = pt.exp(value[1]) * (np.array([-1, 0]) + weight)
        return start.mean() + (start[1] - start[0]) * (value[0] + offsets)

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return value[1]


def build_model(
    values: Tensor, repeats: Tensor, mu_mean: Tensor, scale: Tensor, start: Tensor, ordered: bool
) -> pm.Model:
    """Return the mixture of two normals with one sd.

    Args:
        values: The data.
        repeats: How many rows each stands for.
        mu_mean: Of the normal prior on both means.
        scale: Of the priors on the means and on sigma.
        start: The initial means.
        ordered: Whether the first mean is the lower.
    """
    with pm.Model() as model:
        weight = pm.Beta("weight", 1, 1)
        mu = (
            CentreAndGap.add_variable("mu", start, weight)
            if ordered
            else pm.Flat("mu", shape=2, initval=start)
        )
        pm.Potential("mu_prior", -(((mu - mu_mean) / scale) ** 2) / 2)
        sigma = pm.HalfNormal("sigma", scale, initval=pt.abs(start[1] - start[0]) / 4)
        low = pt.log(weight) - ((values - mu[0]) / sigma) ** 2 / 2
        high = pt.log1p(-weight) - ((values - mu[1]) / sigma) ** 2 / 2
        pm.Potential("values", repeats * (low + pt.softplus(high - low) - pt.log(sigma)))
    return model
