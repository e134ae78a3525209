"""Small hierarchies, each built in the current model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def build_logistic_groups():
    pm.Binomial(
        "y",
        12,
        logit_p=pm.Normal("mu") + pm.HalfNormal("tau") * pm.Normal("z", shape=6),
        observed=[0, 3, 5, 6, 9, 12],
    )


def build_two_effects():
    x, group = np.tile([-1, 0, 1.0], 4), np.repeat(np.arange(4), 3)
    effects = pm.Normal("effects", pm.Normal("mean"), 0.7, shape=(4, 2))[group]
    pm.Poisson("y", pt.exp(effects[:, 0] + effects[:, 1] * x), observed=np.arange(12) % 5)


def build_discrete_effects():
    pm.Normal("y", 2 * pm.Bernoulli("z", pm.Beta("w", 2, 2), shape=4), observed=[-0.5, 1, 1.4, 3])
