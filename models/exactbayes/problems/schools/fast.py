"""The same model, sampled on scales that have no funnel."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rescaled


def build_model(
    names: list[str],
    effects: Tensor,
    se: Tensor,
    mu_scale: Tensor,
    tau_scale: Tensor,
    partly_centred: bool,
) -> pm.Model:
    """Return the normal hierarchy.

    Args:
        names: Of the studies.
        effects: Their estimates.
        se: Their standard errors.
        mu_scale: The sd of the normal prior on mu.
        tau_scale: The scale of the half-Cauchy prior on tau.
        partly_centred: Whether to follow the shrinkage of each effect. The non-centred form has a
            funnel at large tau, where an effect fixes its theta.
    """
    with pm.Model(coords={"school": names}) as model:
        tau = pm.HalfCauchy("tau", tau_scale)
        weights = 1 / (tau**2 + se**2)
        precision = weights.sum() + mu_scale**-2
        pooled = (weights * effects).sum() / precision, precision**-0.5
        mu = Rescaled.add_variable("mu", *pooled if partly_centred else (0.0, mu_scale))
        pull = tau * pt.sqrt(weights) if partly_centred else pt.zeros_like(se)
        unit = pull * se if partly_centred else tau
        theta = Rescaled.add_variable("theta", mu + pull**2 * (effects - mu), unit, dims="school")
        pm.Potential("mu_prior", -((mu / mu_scale) ** 2) / 2)
        pm.Potential("theta_prior", -(((theta - mu) / tau) ** 2) / 2 - pt.log(tau))
        pm.Normal("effect", theta, se, observed=effects, dims="school")
    return model
