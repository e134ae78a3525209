"""A chance of success in each group."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    names: list[str], successes: Array, trials: Array, prior: Array, two_groups: bool
) -> pm.Model:
    """Return the model of binomial counts with Beta priors.

    Args:
        names: Of the groups.
        successes: By group.
        trials: By group.
        prior: The Beta on each probability.
        two_groups: Whether to add the difference and the ratio.
    """
    with pm.Model(coords={"group": names}) as model:
        p = pm.Beta("p", prior[0], prior[1], dims="group")
        pm.Binomial("successes", trials, p, observed=successes, dims="group")
        if two_groups:
            pm.Deterministic("difference", p[1] - p[0])
            pm.Deterministic("ratio", p[1] / p[0])
    return model
