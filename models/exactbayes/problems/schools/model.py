"""The eight schools (Rubin 1981).

As tau shrinks, the thetas are squeezed into a funnel that NUTS cannot enter. `fast.py` has the
same posterior on scales that keep their width.
"""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    names: list[str], effects: Array, se: Array, mu_scale: float, tau_scale: float
) -> pm.Model:
    """Return the normal hierarchy.

    Args:
        names: Of the studies.
        effects: Their estimates.
        se: Their standard errors.
        mu_scale: The sd of the normal prior on mu.
        tau_scale: The scale of the half-Cauchy prior on tau.
    """
    with pm.Model(coords={"school": names}) as model:
        mu = pm.Normal("mu", 0, mu_scale)
        tau = pm.HalfCauchy("tau", tau_scale)
        theta = pm.Normal("theta", mu, tau, dims="school")
        pm.Normal("effect", theta, se, observed=effects, dims="school")
    return model
