"""The preconditions of the statistical tests: finite, distinct and well-mixed chains."""

from collections.abc import Mapping, Sequence

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.autocorrelation import compute_block_means, estimate_variance_of_mean
from exactbayes.verdict.findings import Finding, Severity, get_severity
from exactbayes.verdict.findings import FindingCode as Code
from exactbayes.verdict.summary import MIN_DRAWS, SampledEstimate
from exactbayes.verdict.uniformity import MAX_SEPARATE_PARAMETERS

MIN_ESS = 100
MAX_R_HAT = 1.05
SCREENING_ESS = 6 * MIN_ESS  # of many parameters, only those under it get ArviZ's diagnostics
MAX_DIAGNOSED_PARAMETERS = 60  # of those, the lowest
CERTAIN_PROBABILITY = 0.99  # of one value, on which a right chain may then stay


def check_usability(draws: Columns) -> list[Finding]:
    """Return a finding if the draws are not finite, or too few to test.

    Args:
        draws: By parameter, each of shape (chains, draws).
    """
    if names := tuple(name for name, x in draws.items() if not np.isfinite(x).all()):
        return [Finding(Code.FINITE, names, severity=Severity.INCONCLUSIVE)]
    first = next(iter(draws.values()))
    if first.size < MIN_ESS or first.shape[1] < MIN_DRAWS:
        return [
            Finding(
                Code.DRAW_COUNT,
                (),
                first.size,
                severity=Severity.INCONCLUSIVE,
                details={"limit": MIN_ESS},
            )
        ]
    return []


def is_certain(exact: ExactPosterior, name: str, draws: Array) -> bool:
    """Return whether the posterior itself sits on one value, so that the chains may too.

    Args:
        exact: The posterior.
        name: The parameter.
        draws: Its draws, shape (chains, draws).
    """
    marginal = exact.marginals.get(name)
    if marginal is None:  # with no reference, only a whole number can be
        return not np.ptp(draws) and not draws.flat[0] % 1
    return marginal.discrete and bool(
        marginal.density(np.median(draws, axis=1)).min() >= CERTAIN_PROBABILITY
    )


def estimate_rough_ess(ranks: Array) -> Array:
    """Return the ESS of location or spread, more quickly than ArviZ. Unlike chains lower it too.

    Args:
        ranks: Shape (parameters, chains, draws).
    """
    series = np.array([ranks, np.abs(ranks - 0.5)])
    squared_errors = estimate_variance_of_mean(compute_block_means(series))[0]
    return np.asarray((series.var(axis=(2, 3)) / (squared_errors + 1e-12)).min(axis=0))


def check_mixing(
    names: Sequence[str], rough_ess: Array, estimates: Mapping[str, SampledEstimate]
) -> list[Finding]:
    """Return the findings on ESS and R-hat (Vehtari et al. 2021).

    Args:
        names: The parameters that should move.
        rough_ess: Of each, from `estimate_rough_ess`.
        estimates: ArviZ's diagnostics by parameter, which are computed when they are read.
    """
    if not names:
        return []
    order = np.argsort(rough_ess, kind="stable")
    if len(names) > MAX_SEPARATE_PARAMETERS:
        order = order[: np.clip(np.sum(rough_ess < SCREENING_ESS), 1, MAX_DIAGNOSED_PARAMETERS)]
    diagnosed = {names[k]: estimates[names[k]] for k in np.sort(order)}
    slow = tuple(name for name, x in diagnosed.items() if not x.ess_bulk >= MIN_ESS)
    unmixed = tuple(name for name, x in diagnosed.items() if x.r_hat >= MAX_R_HAT)
    ess, r_hat = (
        min(x.ess_bulk for x in diagnosed.values()),
        max(x.r_hat for x in diagnosed.values()),
    )
    return [
        Finding(Code.ESS, slow, ess, severity=get_severity(not slow), details={"limit": MIN_ESS}),
        Finding(
            Code.R_HAT,
            unmixed,
            r_hat,
            severity=get_severity(not unmixed),
            details={"limit": MAX_R_HAT},
        ),
    ]
