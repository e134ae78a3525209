"""A term of the negative binomial density, in PyTensor."""

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor


def compute_log_gamma_ratio(a: Tensor, k: Tensor) -> Tensor:
    """Return log Gamma(a + k) - log Gamma(a), by Stirling's series where they would cancel.

    Args:
        a: Positive.
        k: From 0 up.
    """
    stirling = (a - 0.5) * pt.log1p(k / a) + k * (pt.log(a + k) - 1) + (1 / (a + k) - 1 / a) / 12
    return pt.where(a > 1_000, stirling, pt.gammaln(a + k) - pt.gammaln(a))
