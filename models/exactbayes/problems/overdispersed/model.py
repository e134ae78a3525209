"""Counts whose variance is their mean times `1 + excess`."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    counts: Array, exposures: Array, rate_prior: Array, excess_prior: Array
) -> pm.Model:
    """Return the model of negative binomial counts.

    Args:
        counts: The events in each row.
        exposures: Of each row.
        rate_prior: The Gamma on the rate.
        excess_prior: The normal on the log of the excess.
    """
    with pm.Model() as model:
        rate = pm.Gamma("rate", rate_prior[0], rate_prior[1])
        excess = pm.LogNormal("excess", excess_prior[0], excess_prior[1])
        mean = rate * exposures
        pm.NegativeBinomial("count", mu=mean, alpha=mean / excess, observed=counts)
    return model
