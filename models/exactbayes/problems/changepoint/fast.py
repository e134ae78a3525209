"""The same density from running totals, at a cost that does not grow with the periods."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor


def build_model(
    events: Tensor,
    exposure: Tensor,
    log_allowed: Tensor,
    periods: Tensor,
    prior_shape: Tensor,
    prior_rate: Tensor,
) -> pm.Model:
    """Return the model of one change in a Poisson rate.

    Args:
        events: The total before each whole number, and then that of all.
        exposure: The total before each whole number, and then that of all.
        log_allowed: 0 for each number that is a period, and else minus infinity.
        periods: The number of each period.
        prior_shape: Of the Gamma prior on the rate.
        prior_rate: Its rate, not its scale.
    """
    with pm.Model() as model:
        change = pm.DiscreteUniform("change", periods[1], periods[-1])
        before = pm.Gamma("rate_before", prior_shape, prior_rate)
        after = pm.Gamma("rate_after", prior_shape, prior_rate)
        t = (change - periods[0]).astype(int)
        earlier = events[t] * pt.log(before) - exposure[t] * before
        later = (events[-1] - events[t]) * pt.log(after) - (exposure[-1] - exposure[t]) * after
        pm.Potential("counts", log_allowed[t] + earlier + later)
    return model
