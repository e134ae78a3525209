"""The same density, with each p on a scale that keeps its width as the spread shrinks."""

from typing import override

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.rescaled import Rescaled, compute_logit_frame


class SinhLogit(Rescaled):
    """The logit is `origin + unit * sinh(curvature * z) / curvature`.

    With no failures, or no successes, a logit can have a tail hundreds of times as long as its
    other side. The sinh draws that tail in.
    """

    @override
    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        standard, curvature = super().forward(pt.log(value) - pt.log1p(-value), *inputs), inputs[4]
        return pt.arcsinh(curvature * standard) / curvature

    @override
    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.sigmoid(self._logit(value, *inputs))

    @override
    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        logit, slope = self._logit(value, *inputs), inputs[3] * pt.cosh(inputs[4] * value)
        return pt.log(slope) - pt.softplus(logit) - pt.softplus(-logit)

    def _logit(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().backward(pt.sinh(inputs[4] * value) / inputs[4], *inputs)


def compute_beta_log_density(p: Tensor, mean: Tensor, size: Tensor) -> Tensor:
    """Return the Beta log density by Stirling's formula, which is stable for a vast `size`.

    Args:
        p: The value.
        mean: Of the distribution.
        size: The sum of its two shapes.
    """

    def compute_remainder(x: Tensor) -> Tensor:
        return pt.where(
            x > 100,
            1 / (12 * x) - 1 / (360 * x**3),
            pt.gammaln(x) - (x - 0.5) * pt.log(x) + x - np.log(2 * np.pi) / 2,
        )

    def compute_log_ratio(log_top: Tensor, bottom: Tensor, gap: Tensor) -> Tensor:
        small = pt.log1p(pt.clip(gap / bottom, -0.5, 0.5))
        return pt.where(abs(gap) < bottom / 100, small, log_top - pt.log(bottom))

    # PyTensor takes log(1 - p) from the logit, so it holds where p rounds to 1; log1p would not.
    a, b, log_p, log_q = mean * size, (1 - mean) * size, pt.log(p), pt.log(1 - p)
    kernel = a * compute_log_ratio(log_p, mean, p - mean) + b * compute_log_ratio(
        log_q, 1 - mean, mean - p
    )
    return (
        kernel
        - log_p
        - log_q
        + pt.log(a * b / size) / 2
        + compute_remainder(size)
        - compute_remainder(a)
        - compute_remainder(b)
    )


def build_model(
    names: list[str], successes: Tensor, trials: Tensor, mean_prior: Tensor
) -> pm.Model:
    """Return the beta-binomial hierarchy.

    Args:
        names: Of the groups.
        successes: By group.
        trials: By group.
        mean_prior: The Beta on the population's mean.
    """
    with pm.Model(coords={"group": names}) as model:
        mean = pm.Beta("mean", mean_prior[0], mean_prior[1])
        spread = pm.Uniform("spread", 0, 1)
        a, b = mean / spread**2, (1 - mean) / spread**2
        hits, misses = a + successes, b + trials - successes
        frame, curvature = (
            compute_logit_frame(hits + 0.5, misses + 0.5),
            1 / (1 + hits) + 1 / (1 + misses),
        )
        p = SinhLogit.add_variable("p", *frame, 0.7 * curvature, dims="group")
        binomial = successes * pt.log(p) + (trials - successes) * pt.log(1 - p)
        pm.Potential("groups", compute_beta_log_density(p, mean, spread**-2) + binomial)
    return model
