"""Many proportions, drawn from one Beta whose mean and spread are unknown."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(names: list[str], successes: Array, trials: Array, mean_prior: Array) -> pm.Model:
    """Return the beta-binomial hierarchy.

    Args:
        names: Of the groups.
        successes: By group.
        trials: By group.
        mean_prior: The Beta on the population's mean.
    """
    with pm.Model(coords={"group": names}) as model:
        mean = pm.Beta("mean", mean_prior[0], mean_prior[1])
        spread = pm.Uniform("spread", 0, 1)
        p = pm.Beta("p", mean / spread**2, (1 - mean) / spread**2, dims="group")
        pm.Binomial("successes", trials, p, observed=successes, dims="group")
    return model
