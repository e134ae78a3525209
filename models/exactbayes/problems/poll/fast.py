"""The same density, with each share on a scale of its own error."""

from typing import override

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rescaled, compute_logit_frame


class StickBreaking(Rescaled):
    """Each share as a part of what the earlier ones left. A Dirichlet makes these independent."""

    ndim_supp = 1
    signature = "(m),(m),(k)->(k)"

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().forward(pt.log(value[:-1] / _sum_later_elements(value)), *inputs)

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        logits = super().backward(value, *inputs)
        left = pt.concatenate([np.zeros(1), -pt.cumsum(pt.softplus(logits))])
        return pt.exp(left + pt.concatenate([-pt.softplus(-logits), np.zeros(1)]))

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.log(self.backward(value, *inputs)).sum() + pt.log(inputs[3]).sum()


def _sum_later_elements(x: Tensor) -> Tensor:
    """For each element but the last, the sum of those after it."""
    return pt.cumsum(x[::-1])[::-1][1:]


def build_model(names: list[str], counts: Tensor, prior: Tensor) -> pm.Model:
    """Return the model of multinomial counts with a Dirichlet prior.

    Args:
        names: Of the answers, the two leading ones first.
        counts: The events in each row.
        prior: The Dirichlet's concentration for each.
    """
    with pm.Model(coords={"answer": names}) as model:
        weights = counts + prior
        frame = compute_logit_frame(weights[:-1], _sum_later_elements(weights))
        share = StickBreaking.add_variable("share", *frame, weights, dims="answer")
        pm.Potential("counts", (weights - 1) * pt.log(share))
        pm.Deterministic("lead", share[0] - share[1])
    return model
