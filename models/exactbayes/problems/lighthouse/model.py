"""A lighthouse stands at `alpha` along a straight shore and `beta` out to sea."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(flashes: Array, alpha_range: Array, beta_range: Array) -> pm.Model:
    """Return the model of Cauchy flashes.

    Args:
        flashes: Their positions along the shore.
        alpha_range: The prior's bounds along the shore.
        beta_range: The prior's bounds out to sea.
    """
    with pm.Model() as model:
        alpha = pm.Uniform("alpha", alpha_range[0], alpha_range[1])
        beta = pm.Uniform("beta", beta_range[0], beta_range[1])
        pm.Cauchy("hits", alpha, beta, observed=flashes)
    return model
