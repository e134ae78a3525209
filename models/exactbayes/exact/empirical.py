"""Marginals from weighted points.

Estimator: the weighted empirical CDF, tabulated at fixed probabilities.
Error: the standard error of that ratio estimator, from the spread of independent replicates.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import override

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.marginals import Discrete, Integrated, Marginal

PROBABILITY_STEP = 0.001  # between the levels of a table: a kink in the CDF can cost as much
PROBABILITIES = np.union1d(
    special.ndtr(np.linspace(-4.5, 4.5, 181)),
    np.arange(0, 1 + PROBABILITY_STEP / 2, PROBABILITY_STEP),
)
ERROR_PROBABILITIES = np.array([0.01, 0.03, *np.linspace(0.08, 0.92, 13), 0.97, 0.99])
MAX_VALUES = 200  # of a function of discrete parameters


@dataclass(frozen=True)
class Empirical(Integrated):
    """Given by its CDF at many values. A value that stands twice is an atom."""

    values: Array
    probabilities: Array
    effective_size: float = np.inf
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    @override
    def support(self) -> tuple[float, float]:
        return self.bounds

    @override
    def density(self, x: ArrayLike) -> Array:
        step = np.ptp(self.credible_interval(0.8)) / 20
        return np.asarray((self.cdf(np.add(x, step)) - self.cdf(np.subtract(x, step))) / (2 * step))

    @override
    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(x, float), self.values, self.probabilities, 0, 1))

    @override
    def quantile(self, level: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(level, float), self.probabilities, self.values))


def tabulate_marginal(
    values: Array, weights: Array, replicate_count: int = 1
) -> tuple[Marginal, float]:
    """Return the marginal, and the largest standard error of its CDF.

    Args:
        values: Shape (n,).
        weights: Theirs, which sum to 1.
        replicate_count: The number of independent replicates, as consecutive runs of equal length.
    """
    if not np.abs(values).max() < 1e150:
        values = np.nan_to_num(values).clip(-1e150, 1e150)
    order = np.argsort(values)
    ordered, weights = values[order], weights[order]
    cumulative = np.append(0, weights.cumsum())
    knots = np.unique(ordered[np.searchsorted(cumulative[1:-1], PROBABILITIES)])
    if knots[-1] - knots[0] <= 1e-10 * abs(knots[0]) + 1e-14 * (abs(knots[0]) < 1e-14):
        return Discrete(knots[:1].round(14), np.ones(1)), 0.0
    error, size = (
        _estimate_cdf_error(order, ordered, cumulative, weights, replicate_count)
        if replicate_count > 1
        else (0.0, np.inf)
    )
    new = np.append(True, ordered[1:] > ordered[:-1])
    is_integer = not ((knots % 1).any() or (ordered % 1).any())
    if is_integer or (
        replicate_count > 1 and np.count_nonzero(new) <= min(MAX_VALUES, len(values) / 20)
    ):
        probabilities = np.diff(cumulative[np.append(new, True)])
        return Discrete(ordered[new], probabilities, effective_size=size), error
    first, last = (np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    below, upto, atoms = cumulative[first], cumulative[last], last - first > len(values) / 500
    levels = np.where(atoms & (replicate_count > 1), [below, upto], (below + upto) / 2).T.ravel()
    moments = _compute_moments(ordered, weights, cumulative, exact=replicate_count == 1)
    return Empirical(np.repeat(knots, 2), levels, size, moments=moments), error


def _estimate_cdf_error(
    order: Array, ordered: Array, cumulative: Array, weights: Array, replicate_count: int
) -> tuple[float, float]:
    """The largest standard error, and how many independent draws would have errors like these."""
    edges = np.searchsorted(
        ordered, ordered[np.searchsorted(cumulative[1:-1], ERROR_PROBABILITIES)], "right"
    )
    stretches = pairwise([0, *edges, len(order)])
    replicate_indices = order // (len(order) // replicate_count)
    shares = np.cumsum(
        [np.bincount(replicate_indices[a:b], weights[a:b], replicate_count) for a, b in stretches],
        axis=0,
    )
    probabilities = cumulative[edges]
    variances = replicate_count * (shares[:-1] - shares[-1] * probabilities[:, None]).var(
        axis=1, ddof=1
    )
    ratios = variances / np.maximum(probabilities * (1 - probabilities), 1e-3)
    return float(np.sqrt(variances.max())), 1 / max(1.5 * ratios.mean(), *ratios[[0, -1]], 1e-12)


def _compute_moments(values: Array, weights: Array, cumulative: Array, exact: bool) -> Array:
    """A moment that owes much to the last of the mass may not exist."""
    tail, max_count = (1e-10, 1e-5) if exact else (2e-4, 0.2)
    mean = weights @ values
    distances = np.abs(values - mean)
    low, high = (
        np.searchsorted(cumulative[1:], tail),
        np.searchsorted(cumulative, 1 - tail, "right"),
    )
    powers = weights * distances, weights * distances**2
    exists = [terms[:low].sum() + terms[high:].sum() <= max_count * terms.sum() for terms in powers]
    return np.where(np.logical_and.accumulate(exists), [mean, np.sqrt(powers[1].sum())], np.nan)
