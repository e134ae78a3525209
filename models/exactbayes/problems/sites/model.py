"""Many sites, each with `rate ~ Gamma(prior_shape, prior_rate)` and a Poisson count.

Integrating out each rate leaves a negative binomial count, and only two parameters to sample.
"""

import pymc as pm

from exactbayes.common.arrays import Array, Real


def add_population_priors(
    shape_prior: Array | None, rate_prior: Array | None, pooled_rate: float
) -> tuple[Real, Real]:
    """Return the shape and the rate, after adding them to the current model.

    Args:
        shape_prior: A Gamma's shape and rate; None for the default.
        rate_prior: A Gamma's shape and rate; None for the default.
        pooled_rate: All events over all exposure, on which the default is centred.
    """
    if shape_prior is None:
        shape = pm.LogNormal("prior_shape", 0, 2.5)
    else:
        shape = pm.Gamma("prior_shape", shape_prior[0], shape_prior[1])
    if rate_prior is None:
        return shape, pm.LogNormal("prior_rate", pm.math.log(shape / pooled_rate), 2)
    return shape, pm.Gamma("prior_rate", rate_prior[0], rate_prior[1])


def build_model(names: list[str], counts: Array, exposures: Array, **priors: Real) -> pm.Model:
    """Return the Gamma-Poisson hierarchy, with the rates integrated out.

    Args:
        names: Of the sites.
        counts: The events in each row.
        exposures: Of each row.
        **priors: Those of `add_population_priors`.
    """
    with pm.Model(coords={"site": names}) as model:
        shape, rate = add_population_priors(**priors)
        pm.NegativeBinomial(
            "count", mu=shape / rate * exposures, alpha=shape, observed=counts, dims="site"
        )
    return model
