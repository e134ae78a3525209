"""The same density, along the waves in which a random walk's levels are not tied to each other."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rotated


def build_model(
    names: list[str],
    waves: Tensor,
    roughness: Tensor,
    amplitudes: Tensor,
    scale: Tensor,
    start: Tensor,
) -> pm.Model:
    """Return the local level model.

    Args:
        names: Of the periods.
        waves: The eigenvectors of the walk's precision.
        roughness: Their eigenvalues.
        amplitudes: The data along them.
        scale: Of the half-normal priors on both sds.
        start: The mean and sd of the first level.
    """
    with pm.Model(coords={"period": names}) as model:
        sigma_obs = pm.HalfNormal("sigma_obs", scale)
        sigma_level = pm.HalfNormal("sigma_level", scale)
        kept = 1 / (1 + roughness * (sigma_obs / sigma_level) ** 2)
        frame = kept * amplitudes, sigma_obs * pt.sqrt(kept), waves, waves.T
        level = Rotated.add_variable("level", *frame, dims="period")
        coefficients = level @ waves
        misfit = ((coefficients - amplitudes) / sigma_obs) ** 2 + roughness * (
            coefficients / sigma_level
        ) ** 2
        count = amplitudes.shape[0]
        pm.Potential(
            "walk",
            -misfit.sum() / 2 - count * pt.log(sigma_obs) - (count - 1) * pt.log(sigma_level),
        )
        pm.Potential("first", -(((level[0] - start[0]) / start[1]) ** 2) / 2)
    return model
