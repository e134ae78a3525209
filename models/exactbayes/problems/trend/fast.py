"""The same density from two totals and condensed exposures."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor


def build_model(
    totals: Tensor, exposures: Tensor, time: Tensor, rate_prior: Tensor, slope_sd: Tensor
) -> pm.Model:
    """Return the log-linear Poisson model.

    Args:
        totals: The events, and the sum of their times.
        exposures: Of each row.
        time: Of each period, centred.
        rate_prior: The normal on the log rate at time 0.
        slope_sd: Of the normal prior on the slope.
    """
    with pm.Model() as model:
        log_rate = pm.Normal("log_rate", rate_prior[0], rate_prior[1])
        slope = pm.Normal("slope", 0, slope_sd)
        expected = (exposures * pt.exp(log_rate + slope * time)).sum()
        pm.Potential("counts", totals[0] * log_rate + totals[1] * slope - expected)
    return model
