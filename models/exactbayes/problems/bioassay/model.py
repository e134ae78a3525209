"""Dose and response."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(
    doses: Array, successes: Array, trials: Array, prior: Array | None, is_log: bool = False
) -> pm.Model:
    """Return the logistic regression on the dose.

    Args:
        doses: Of each group.
        successes: By group.
        trials: By group.
        prior: A central dose, the sd of the logit there, and the sd of beta; None for flat priors.
        is_log: Whether the doses are logs; ld50 is not.
    """
    with pm.Model() as model:
        if prior is None:
            beta, alpha = pm.Flat("beta"), pm.Flat("alpha")
        else:
            beta = pm.Normal("beta", 0, prior[2])
            alpha = pm.Normal("alpha", -beta * prior[0], prior[1])
        pm.Binomial("successes", trials, logit_p=alpha + beta * doses, observed=successes)
        pm.Deterministic("ld50", pm.math.exp(-alpha / beta) if is_log else -alpha / beta)
    return model
