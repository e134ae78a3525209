"""Poisson regression on time, which is centred so that the two parameters are not tied."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    counts: Array, exposures: Array, time: Array, rate_prior: Array, slope_sd: float
) -> pm.Model:
    """Return the log-linear Poisson model.

    Args:
        counts: The events in each row.
        exposures: Of each row.
        time: Of each period, centred.
        rate_prior: The normal on the log rate at time 0.
        slope_sd: Of the normal prior on the slope.
    """
    with pm.Model() as model:
        log_rate = pm.Normal("log_rate", rate_prior[0], rate_prior[1])
        slope = pm.Normal("slope", 0, slope_sd)
        pm.Poisson("count", exposures * pm.math.exp(log_rate + slope * time), observed=counts)
    return model
