"""The same model, on a scale on which NUTS can follow a posterior that is infinite at 0."""

from dataclasses import dataclass
from typing import override

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor


@dataclass(eq=False)
class SinhLog(Transform):  # type: ignore[misc]
    """`x = exp(sinh(v) - log_unit)`.

    On the log scale, a Gamma with shape 0.001 has a tail thousands of times longer than its mode
    is wide, and no one step size suits both. The sinh draws that tail in.
    """

    log_unit: Tensor
    name = "sinhlog"
    ndim_supp = 0

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.arcsinh(pt.log(value) + self.log_unit)

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.exp(pt.sinh(value) - self.log_unit)

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.sinh(value) - self.log_unit + pt.log(pt.cosh(value))


def build_model(
    counts: Tensor, exposures: Tensor, prior_shape: Tensor, prior_rate: Tensor
) -> pm.Model:
    """Return the model of Poisson counts with a Gamma prior on their rate.

    Args:
        counts: The events in each row.
        exposures: Of each row.
        prior_shape: Of the Gamma prior on the rate.
        prior_rate: Its rate, not its scale.
    """
    with pm.Model() as model:
        scale = SinhLog(pt.log(prior_rate + exposures.sum()))
        rate = pm.Gamma("rate", alpha=prior_shape, beta=prior_rate, default_transform=scale)
        expected = pt.maximum(rate * exposures, 1e-300)  # the gradient is NaN at exactly 0
        pm.Poisson("count", expected, observed=counts)
    return model
