"""Two normal components with one sd. Ordering their means tells them apart."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    values: Array, mu_mean: float, scale: float, start: Array, ordered: bool
) -> pm.Model:
    """Return the mixture of two normals with one sd.

    Args:
        values: The data.
        mu_mean: Of the normal prior on both means.
        scale: Of the priors on the means and on sigma.
        start: The initial means.
        ordered: Whether the first mean is the lower.
    """
    order = pm.distributions.transforms.ordered if ordered else None
    with pm.Model() as model:
        weight = pm.Beta("weight", 1, 1)
        mu = pm.Normal("mu", mu_mean, scale, shape=2, transform=order, initval=start)
        sigma = pm.HalfNormal("sigma", scale)
        pm.NormalMixture("value", [weight, 1 - weight], mu, sigma, observed=values)
    return model
