"""Exact and sampled figures for one parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior

MIN_DRAWS = 4


@dataclass(frozen=True)
class Estimate:
    """A mean, an sd and an equal-tailed interval."""

    mean: float
    sd: float
    lower: float
    upper: float


@dataclass(frozen=True)
class SampledEstimate(Estimate):
    """The same from draws, with ArviZ's diagnostics."""

    mcse_mean: float
    ess_bulk: float
    r_hat: float


class Estimates(Mapping[str, SampledEstimate]):
    """Each is made when it is first read: with hundreds of parameters, few are ever shown."""

    def __init__(self, draws: Columns, exact: ExactPosterior, prob: float) -> None:
        """Keep the draws; each summary is computed when it is read.

        Args:
            draws: By parameter, each of shape (chains, draws).
            exact: The posterior.
            prob: The mass of the equal-tailed interval.
        """
        self._draws, self._exact, self._prob = draws, exact, prob
        self._cache: dict[str, SampledEstimate] = {}

    def __getitem__(self, name: str) -> SampledEstimate:
        if name not in self._cache:
            marginal = self._exact.marginals.get(name)
            is_discrete = marginal is not None and marginal.discrete
            self._cache[name] = summarise_draws(self._draws[name], self._prob, is_discrete)
        return self._cache[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._draws)

    def __len__(self) -> int:
        return len(self._draws)


def summarise_exact(marginal: Marginal, prob: float) -> Estimate:
    """Return a marginal's estimate.

    Args:
        marginal: The posterior of one parameter.
        prob: The mass of the equal-tailed interval.
    """
    return Estimate(float(marginal.mean), float(marginal.sd), *marginal.credible_interval(prob))


def summarise_draws(draws: Array, prob: float, discrete: bool) -> SampledEstimate:
    """Return the estimate and the diagnostics of one parameter.

    Args:
        draws: Shape (chains, draws).
        prob: The mass of the equal-tailed interval.
        discrete: Whether quantiles must be values that were drawn.
    """
    from arviz_stats.base import array_stats

    method: Any = "inverted_cdf" if discrete else "linear"
    with np.errstate(all="ignore"):
        lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], method=method).tolist()
        if draws.shape[1] < MIN_DRAWS or not np.isfinite(draws).all():
            return SampledEstimate(
                float(draws.mean()), np.nan, lower, upper, np.nan, np.nan, np.nan
            )
        # ArviZ takes a range under 1e-15 for a constant, whatever the unit.
        unit = np.ptp(draws) or 1.0
        # R-hat needs two chains; one chain is compared with itself, half against half.
        halves = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
        return SampledEstimate(
            float(draws.mean()),
            float(draws.std(ddof=1)),
            lower,
            upper,
            mcse_mean=float(array_stats.mcse(draws / unit, method="mean") * unit),
            ess_bulk=float(array_stats.ess(draws, method="bulk")),
            r_hat=float(array_stats.rhat(halves)),
        )
