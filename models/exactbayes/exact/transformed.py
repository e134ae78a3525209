"""The marginal of a bounded parameter, from that of its log or logit."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.marginals import Marginal
from exactbayes.numerics.support import Support

NORMAL_SCORES = np.linspace(-6, 6, 241)  # the nodes for the moments


@dataclass(frozen=True)
class Transformed(Marginal):
    """`base` is the marginal on the unconstrained scale of `domain`."""

    base: Marginal
    domain: Support
    has_moments: bool = True

    @cached_property
    def _moments(self) -> tuple[float, float]:
        if not self.has_moments:
            return np.nan, np.nan
        values = self.quantile(special.ndtr(NORMAL_SCORES))
        weights = special.softmax(-(NORMAL_SCORES**2) / 2)
        mean = float(weights @ values)
        return mean, float(np.sqrt(weights @ (values - mean) ** 2))

    @property
    @override
    def mean(self) -> float:
        return self._moments[0]

    @property
    @override
    def sd(self) -> float:
        return self._moments[1]

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.domain.lower, self.domain.upper

    @override
    def density(self, x: ArrayLike) -> Array:
        values = self.domain.unconstrain_values(np.asarray(x, float))
        with np.errstate(all="ignore"):
            return np.nan_to_num(
                self.base.density(values) / np.exp(self.domain.compute_log_jacobian(values))
            )

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return self.base.cdf(self.domain.unconstrain_values(np.asarray(x, float)))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            return self.domain.constrain_values(self.base.quantile(level))
