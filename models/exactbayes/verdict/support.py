"""Find draws that the posterior rules out. One is enough to show that a sampler is wrong."""

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.formatting import MAX_LISTED
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.artefacts import detect_rounding_step
from exactbayes.verdict.findings import Finding, Severity
from exactbayes.verdict.findings import FindingCode as Code

SAVED_PRECISION = 1e-5  # relative; a draw next to a bound can cross it when saved with six digits
INWARD_FRACTIONS = 1e-3, 1e-2  # of the way to a valid draw; they allow for rounding too
TRIAL_COUNT = 8
MAX_TESTED_DRAWS = 200


def find_impossible_draws(draws: Columns, exact: ExactPosterior, test_joint: bool) -> list[Finding]:
    """Return whether any draw lies outside a marginal's support, or has a joint density of zero.

    Args:
        draws: Each parameter's draws, shape (chains, draws). NaN is reported elsewhere.
        exact: The posterior.
        test_joint: Whether to evaluate its joint density at every draw too.
    """
    if not all(np.isfinite(x).all() for x in draws.values()):
        return []
    if names := [name for name, x in draws.items() if _has_draws_outside_support(name, x, exact)]:
        return [
            Finding(Code.SUPPORT, (name,), severity=Severity.FAILED) for name in names[:MAX_LISTED]
        ]
    if not (test_joint and exact.log_density and set(exact.free) <= set(draws)):
        return [Finding(Code.SUPPORT)]
    if (row := _find_zero_density_row(draws, exact)) is None:
        return [Finding(Code.SUPPORT), Finding(Code.JOINT_SUPPORT)]
    chain, draw = np.unravel_index(row, draws[exact.free[0]].shape)
    details = {"chain": chain, "draw": draw}
    return [
        Finding(Code.JOINT_SUPPORT, tuple(exact.free), severity=Severity.FAILED, details=details)
    ]


def _has_draws_outside_support(name: str, x: Array, exact: ExactPosterior) -> bool:
    marginal = exact.marginal(name)
    lower, upper = marginal.support
    if marginal.discrete and name not in exact.derived:
        fractions = x[x % 1 != 0]
        if len(fractions) and not marginal.density(fractions).all():
            return True
    if lower <= x.min() and x.max() <= upper:
        return False
    margin = (
        0 if marginal.discrete else SAVED_PRECISION * np.abs(x) + detect_rounding_step(x, marginal)
    )
    return bool(((x + margin < lower) | (x - margin > upper)).any())


def _find_zero_density_row(draws: Columns, exact: ExactPosterior) -> int | None:
    """Return a draw whose density is zero, and stays zero under any move that rounding explains."""

    def has_density(points: Array) -> Array:
        assert exact.log_density
        with np.errstate(all="ignore"):
            return np.asarray(
                exact.log_density(dict(zip(exact.free, points.T, strict=True))) > -np.inf
            )

    points = np.column_stack([draws[name].ravel() for name in exact.free])
    is_valid = np.concatenate(
        [has_density(x) for x in np.array_split(points, 1 + points.size // 10**6)]
    )
    if is_valid.all():
        return None
    rng, rows = np.random.default_rng(0), np.flatnonzero(~is_valid)[:MAX_TESTED_DRAWS]
    marginals = [exact.marginal(name) for name in exact.free]
    steps = np.array(
        [detect_rounding_step(draws[n], m) for n, m in zip(exact.free, marginals, strict=True)]
    )
    is_continuous = ~np.array([marginal.discrete for marginal in marginals])
    anchors = points[is_valid] if is_valid.any() else points
    for fraction in np.resize(INWARD_FRACTIONS, TRIAL_COUNT):
        offsets = rng.choice(anchors, len(rows)) - points[rows]
        margins = SAVED_PRECISION * np.abs(points[rows]) + steps
        moves = fraction * offsets + np.clip(offsets, -margins, margins)
        if not len(rows := rows[~has_density(points[rows] + moves * is_continuous)]):
            return None
    return int(rows[0])
