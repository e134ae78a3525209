"""A posterior of a few parameters with one nearly Gaussian mode.

Method: the trapezoid rule along one parameter, and adaptive Gauss-Hermite quadrature across the
others (Naylor and Smith 1982), for each parameter in turn.
Error: the difference between rules of two orders, and between the parameters' normalising
constants.
Assumption: no other mode has mass. If that or the error fails, there is no result.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special
from scipy.stats import qmc

from exactbayes.common.arrays import Array, Columns, build_cartesian_product, normalise_log_weights
from exactbayes.exact.posterior import ExactPosterior, resample_indices
from exactbayes.integration.grid.axes import Axis, Warp
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.integration.grid.tabulated import Tabulated
from exactbayes.numerics.modes import Mode
from exactbayes.numerics.splines import estimate_cumulative_error

ORDERS = 6, 9
PROPOSAL_SCALE = 1.3  # in sds; the rules agree only on tails that are about normal
TOLERANCE = 1e-4
MAX_OTHER_MODE_MASS = 16  # in log mass below the first


def integrate_around_mode(
    integrand: Integrand, names: Sequence[str], modes: Sequence[Mode]
) -> ExactPosterior | None:
    """Return the posterior; None if it has other modes, or two orders of the rule disagree.

    Args:
        integrand: The log density on the unconstrained scale.
        names: Of the parameters.
        modes: Largest mass first.
    """
    if not modes or any(
        mode.log_mass > modes[0].log_mass - MAX_OTHER_MODE_MASS for mode in modes[1:]
    ):
        return None
    with np.errstate(all="ignore"):
        coarse, fine = (
            [_compute_marginal(integrand, modes[0], k, order) for k in range(len(names))]
            for order in ORDERS
        )
    marginals, totals = zip(*fine, strict=True)
    pairs = [(a[0], b[0]) for a, b in zip(coarse, fine, strict=True)]
    moment_error = max(np.abs(a.moments - b.moments).max() / b.sd for a, b in pairs)
    cdf_error = np.ptp(totals) + max(
        np.abs(a.mass - b.mass).sum() + b.mass[[0, -1]].sum() + estimate_cumulative_error(b.mass)
        for a, b in pairs
    )
    if not (moment_error < TOLERANCE and cdf_error < 10 * TOLERANCE):
        return None

    def sample(count: int, rng: np.random.Generator) -> Columns:
        points = _draw_by_resampling(integrand, modes[0], count, rng)
        return dict(zip(names, integrand.constrain_values(points).T, strict=True))

    return ExactPosterior(
        marginals=dict(zip(names, marginals, strict=True)),
        sample=sample,
        log_density=lambda at: integrand.log_density(np.column_stack([at[name] for name in names])),
        method="grid",
        log_evidence=totals[0],
        evidence_error=float(cdf_error),
        cdf_error=float(cdf_error),
        moment_error=float(moment_error),
    )


def _draw_by_resampling(
    integrand: Integrand, mode: Mode, count: int, rng: np.random.Generator
) -> Array:
    """The nodes are too few to serve as draws. Sobol points around the mode weigh almost alike."""
    uniforms = qmc.Sobol(len(mode.position), rng=rng).random_base2(math.ceil(math.log2(2 * count)))
    scores = special.ndtri(uniforms.clip(1e-12, None))
    points = mode.position + PROPOSAL_SCALE * scores @ mode.covariance_factor.T
    weights = normalise_log_weights(integrand(points) + np.vecdot(scores, scores) / 2)[0]
    return np.asarray(points[resample_indices(weights, count, rng)])


def _compute_marginal(
    integrand: Integrand, mode: Mode, k: int, order: int
) -> tuple[Tabulated, float]:
    """Trapezoids along parameter k and Hermite's rule across: the marginal and the log integral."""
    size = len(mode.position)
    first = np.roll(np.arange(size), -k)
    cholesky_factor = np.linalg.cholesky(
        (mode.covariance_factor @ mode.covariance_factor.T)[np.ix_(first, first)]
    )[np.argsort(first)]
    axis = Axis(Warp(mode.position[k : k + 1], 5 * cholesky_factor[k, :1]), -22, 22, 0.055)
    scores, weights = np.polynomial.hermite_e.hermegauss(order)
    z = build_cartesian_product(
        (axis.nodes - mode.position[k]) / cholesky_factor[k, 0], *[scores] * (size - 1)
    )
    log_widths = build_cartesian_product(
        axis.log_widths - np.log(cholesky_factor[k, 0]),
        *[np.log(weights) + scores**2 / 2] * (size - 1),
    )
    unconstrained = mode.position + z @ cholesky_factor.T
    cells, log_normaliser = normalise_log_weights(
        integrand(unconstrained) + log_widths.sum(axis=1) + np.linalg.slogdet(cholesky_factor)[1]
    )
    mass = cells.reshape(axis.size, -1).sum(axis=1)
    values = integrand.supports[k].constrain_values(axis.nodes)
    moments = np.array([mass @ values, np.sqrt(mass @ (values - mass @ values) ** 2)])
    return (
        Tabulated(integrand.supports[k], axis, mass, moments=moments),
        log_normaliser,
    )
