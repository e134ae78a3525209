"""The same density from condensed log times, with the scale measured from its ridge."""

from typing import override

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rescaled


class RescaledLog(Rescaled):
    """The same change of scale, applied to the log of a positive variable."""

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().forward(pt.log(value), *inputs)

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.exp(super().backward(value, *inputs))

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().backward(value, *inputs) + pt.log(inputs[3])


def build_model(
    logs: Tensor,
    repeats: Tensor,
    failures: Tensor,
    log_time_sum: Tensor,
    shape_prior: Tensor,
    scale_prior: Tensor,
) -> pm.Model:
    """Return the model of censored Weibull lifetimes.

    Args:
        logs: Of the distinct times.
        repeats: How many rows each stands for.
        failures: Their number.
        log_time_sum: The sum of the logs of the failures' times.
        shape_prior: The median of the shape, and the sd of its log.
        scale_prior: The same for the scale.
    """
    with pm.Model() as model:
        shape = pm.LogNormal("shape", pt.log(shape_prior[0]), shape_prior[1])
        log_hazard = shape * logs.max() + pt.log(
            (repeats * pt.exp(shape * (logs - logs.max()))).sum()
        )
        # The failures alone would put the log of the scale here, with this precision.
        ridge, precision = (log_hazard - pt.log(failures + 0.1)) / shape, failures * shape**2
        total = precision + scale_prior[1] ** -2
        origin = ridge + (pt.log(scale_prior[0]) - ridge) / (total * scale_prior[1] ** 2)
        scale = RescaledLog.add_variable("scale", origin, total**-0.5)
        pm.Potential(
            "scale_prior", pm.logp(pm.LogNormal.dist(pt.log(scale_prior[0]), scale_prior[1]), scale)
        )
        failing = failures * (pt.log(shape) - shape * pt.log(scale)) + shape * log_time_sum
        pm.Potential("times", failing - pt.exp(log_hazard - shape * pt.log(scale)))
        pm.Deterministic("b10", scale * (-np.log(0.9)) ** (1 / shape))
    return model
