"""The same density from the QR decomposition, on axes along which the data have no ridge."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.linear_priors import add_sigma_prior
from exactbayes.families.rescaled import Rotated


def build_model(
    names: list[str],
    root: Tensor,
    inverse: Tensor,
    projection: Tensor,
    squares: Tensor,
    rows: Tensor,
    means: Tensor | None,
    sds: Tensor | None,
    sigma_median: float | None,
) -> pm.Model:
    """Return the linear regression with normal errors.

    Args:
        names: Of the coefficients.
        root: The triangular factor of the predictors.
        inverse: Its inverse.
        projection: The response in those coordinates.
        squares: The residual sum of squares.
        rows: Their number.
        means: Of normal priors; None for flat ones.
        sds: Of those priors.
        sigma_median: Of a log-normal prior on sigma; None for one that is flat in its log.
    """
    with pm.Model(coords={"term": names}) as model:
        sigma = add_sigma_prior(sigma_median)
        beta = Rotated.add_variable(
            "beta", projection, sigma * pt.ones_like(projection), inverse, root, dims="term"
        )
        if means is not None:
            pm.Potential("beta_prior", -(((beta - means) / sds) ** 2) / 2)
        misfit = squares + ((root @ beta - projection) ** 2).sum()
        pm.Potential("y", -rows * pt.log(sigma) - misfit / (2 * sigma**2))
    return model
