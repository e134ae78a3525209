"""Weibull times to failure. A unit that is still running has only outlasted its time."""

import numpy as np
import pymc as pm

from exactbayes.common.arrays import Array


def build_model(times: Array, stops: Array, shape_prior: Array, scale_prior: Array) -> pm.Model:
    """Return the model of censored Weibull lifetimes.

    Args:
        times: How long each unit was observed.
        stops: When each unit was last seen running; for one that failed, any later time.
        shape_prior: The median of the shape, and the sd of its log.
        scale_prior: The same for the scale.
    """
    with pm.Model() as model:
        shape = pm.LogNormal("shape", pm.math.log(shape_prior[0]), shape_prior[1])
        scale = pm.LogNormal("scale", pm.math.log(scale_prior[0]), scale_prior[1])
        pm.Censored("time", pm.Weibull.dist(shape, scale), None, stops, observed=times)
        pm.Deterministic("b10", scale * (-np.log(0.9)) ** (1 / shape))
    return model
