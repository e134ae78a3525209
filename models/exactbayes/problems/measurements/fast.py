"""The same density from weighted values, with mu in units of its own error."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.linear_priors import add_sigma_prior
from exactbayes.families.rescaled import Rescaled


def build_model(
    values: Tensor,
    repeats: Tensor,
    nu: float | None,
    mu_mean: float | None,
    mu_sd: float | None,
    sigma_median: float | None,
) -> pm.Model:
    """Return the model of repeated measurements.

    Args:
        values: The measurements.
        repeats: How many rows each stands for.
        nu: The degrees of freedom of Student-t errors; None for normal ones.
        mu_mean: Of a normal prior on mu; None for a flat one.
        mu_sd: Of that prior.
        sigma_median: Of a log-normal prior on sigma; None for one that is flat in its log.
    """
    with pm.Model() as model:
        sigma, count = add_sigma_prior(sigma_median), repeats.sum()
        centre = (repeats * values).sum() / count
        if nu is None:
            mu = Rescaled.add_variable("mu", centre, sigma / pt.sqrt(count))
        else:
            mu = pm.Flat("mu", initval=values[repeats.argmax()])
        if mu_mean is not None:
            pm.Potential("mu_prior", -(((mu - mu_mean) / mu_sd) ** 2) / 2)
        squares = ((values - mu) / sigma) ** 2
        misfit = squares / 2 if nu is None else (nu + 1) / 2 * pt.log1p(squares / nu)
        pm.Potential("values", -(repeats * misfit).sum() - count * pt.log(sigma))
    return model
