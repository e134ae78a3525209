"""The priors of a normal linear model, in PyMC."""

import pymc as pm
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Real


def add_sigma_prior(median: float | None) -> Tensor:
    """Return sigma, after adding it to the current model.

    Args:
        median: Of a log-normal prior; None for one that is flat in the log.
    """
    if median is not None:
        return pm.LogNormal("sigma", pm.math.log(median), 5, initval=median)
    sigma = pm.HalfFlat("sigma")
    pm.Potential("flat_in_log_sigma", -pm.math.log(sigma))
    return sigma


def add_coefficient_prior(name: str, means: Real, sds: Real, **keywords: object) -> Tensor:
    """Return the coefficients, after adding them to the current model.

    Args:
        name: Of the variable.
        means: Of a normal prior; None for a flat one.
        sds: Of that prior.
        **keywords: For PyMC.
    """
    return pm.Flat(name, **keywords) if means is None else pm.Normal(name, means, sds, **keywords)
