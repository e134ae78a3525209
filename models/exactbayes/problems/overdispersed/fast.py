"""The same density, with equal rows gathered."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.gamma_ratio import compute_log_gamma_ratio


def build_model(
    counts: Tensor, exposures: Tensor, repeats: Tensor, rate_prior: Tensor, excess_prior: Tensor
) -> pm.Model:
    """Return the model of negative binomial counts.

    Args:
        counts: The events in each row.
        exposures: Of each row.
        repeats: How many rows each stands for.
        rate_prior: The Gamma on the rate.
        excess_prior: The normal on the log of the excess.
    """
    with pm.Model() as model:
        rate = pm.Gamma("rate", rate_prior[0], rate_prior[1])
        excess = pm.LogNormal("excess", excess_prior[0], excess_prior[1])
        size = rate * exposures / excess
        ways = compute_log_gamma_ratio(size, counts)
        pm.Potential(
            "counts", repeats * (ways - size * pt.log1p(excess) - counts * pt.log1p(1 / excess))
        )
    return model
