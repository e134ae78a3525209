"""A change in a Poisson rate. `change` is the first period of the later rate."""

import numpy as np
import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    names: list[int],
    counts: Array,
    exposures: Array,
    periods: Array,
    prior_shape: float,
    prior_rate: float,
    has_gaps: bool,
) -> pm.Model:
    """Return the model of one change in a Poisson rate.

    Args:
        names: The label of each row.
        counts: The events in each row.
        exposures: Of each row.
        periods: The number of each period.
        prior_shape: Of the Gamma prior on the rate.
        prior_rate: Its rate, not its scale.
        has_gaps: Whether some numbers are no period.
    """
    with pm.Model(coords={"period": names}) as model:
        change = pm.DiscreteUniform("change", periods[1], periods[-1])
        before = pm.Gamma("rate_before", prior_shape, prior_rate)
        after = pm.Gamma("rate_after", prior_shape, prior_rate)
        rate = pm.math.where(periods < change, before, after)
        pm.Poisson("count", rate * exposures, observed=counts, dims="period")
        if has_gaps:
            pm.Potential(
                "no_change_in_a_gap", pm.math.where(pm.math.eq(periods, change).any(), 0, -np.inf)
            )
    return model
