"""Accidents at an intersection."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    periods: list[int], counts: Array, exposures: Array, prior_shape: float, prior_rate: float
) -> pm.Model:
    """Return the model of Poisson counts with a Gamma prior on their rate.

    Args:
        periods: The label of each row.
        counts: The events in each row.
        exposures: Of each row.
        prior_shape: Of the Gamma prior on the rate.
        prior_rate: Its rate, not its scale.
    """
    with pm.Model(coords={"period": periods}) as model:
        rate = pm.Gamma("rate", alpha=prior_shape, beta=prior_rate)
        pm.Poisson("count", rate * exposures, observed=counts, dims="period")
    return model
