"""Send draws through the exact CDFs. Right draws come out uniform."""

from collections.abc import Mapping

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.marginals import Discrete, Marginal
from exactbayes.exact.posterior import ExactPosterior


def rank_draws(
    draws: Columns, exact: ExactPosterior, rounding: Mapping[str, float] | None = None
) -> dict[str, Array]:
    """Return the CDF at each draw. One that stands for a step of it is spread over that step.

    Args:
        draws: By parameter, each of shape (chains, draws).
        exact: The posterior.
        rounding: The step to which a parameter's draws were rounded, by name.
    """
    rng = np.random.default_rng(0x5EED)  # fixed, so that the same draws get the same verdict
    ranks = {}
    for name, x in draws.items():
        order, u = np.argsort(x, axis=None), np.empty(x.size)  # tables are read faster in order
        below, upto = _compute_cdf_step(
            exact.marginal(name), x.ravel()[order], (rounding or {}).get(name, 0)
        )
        u[order] = below + rng.random(x.size)[order] * (upto - below)
        ranks[name] = u.reshape(x.shape)
    return ranks


def _compute_cdf_step(marginal: Marginal, x: Array, step: float) -> tuple[Array, Array]:
    """P(X < x) and P(X <= x), for sorted x that may have been rounded to multiples of `step`."""
    if step:
        return marginal.cdf(x - step / 2), marginal.cdf(x + step / 2)
    x = marginal.snap_values(x) if isinstance(marginal, Discrete) else x
    upto = marginal.cdf(x)
    if marginal.discrete:
        return upto - marginal.density(x), upto
    # Next to a bound, one float can stand for a large share of the mass.
    below = upto.copy()
    ends = (x == x[0]) | (x == x[-1]) | (np.abs(x) < 1e-320)
    below[ends] = marginal.cdf(np.nextafter(x[ends], -np.inf))
    upto[ends] = marginal.cdf(np.nextafter(x[ends], np.inf))
    return below, upto
