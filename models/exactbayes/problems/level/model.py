"""A level that drifts by a random walk, and is measured with noise."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    names: list[str], values: Array, gaps: Array, scale: float, start: Array
) -> pm.Model:
    """Return the local level model.

    Args:
        names: Of the periods.
        values: The readings.
        gaps: The times from each period to the next.
        scale: Of the half-normal priors on both sds.
        start: The mean and sd of the first level.
    """
    with pm.Model(coords={"period": names}) as model:
        sigma_obs = pm.HalfNormal("sigma_obs", scale)
        sigma_level = pm.HalfNormal("sigma_level", scale)
        level = pm.Flat("level", dims="period", initval=values)
        pm.Potential("first", pm.logp(pm.Normal.dist(start[0], start[1]), level[0]))
        pm.Potential(
            "walk", pm.logp(pm.Normal.dist(level[:-1], sigma_level * gaps**0.5), level[1:])
        )
        pm.Normal("value", level, sigma_obs, observed=values, dims="period")
    return model
