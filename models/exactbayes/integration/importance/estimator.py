"""A posterior by adaptive, randomised quasi-Monte Carlo importance sampling.

Method: `stages.py` fits the proposal, which is then frozen. `replicates.py` gives the estimator and
its error. This module chooses the number of points, and gives up early where the error is not
falling fast enough. Mass that an audit shows to be out of the proposal's reach is added to the
error.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from exactbayes.common.deadline import get_remaining_seconds
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.options import DEFAULT_MAX_ERROR, REFERENCE_SEED
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.importance.replicates import REPLICATE_COUNT, SobolReplicates
from exactbayes.integration.importance.stages import fit_proposal
from exactbayes.integration.importance.target import BASE_COST_BUDGET, ImportanceTarget

CDF_TOLERANCES = 0.005, 0.01  # the first that is cheap to reach is the goal
MAX_INITIAL_POINTS = 8_192
MAX_POINTS = 2**20
MAX_VALUES = 170_000_000  # stored: points times draws times quantities
MAX_GROWTH = 16  # of the number of points, in one extension
CONVERGENCE_EXPONENT = 1.7  # Sobol points converge a little faster than random ones, which have 2
SAFETY_FACTOR = 2.0  # on a predicted number of points, which is then rounded down to a power of 2
MIN_ESS = 500
LARGE_WEIGHT = 12.0  # times the mean weight
MAX_RESTARTS = 3  # with components at the points of large weight
HIGH_WEIGHT_POINT_COUNT = 200
HIGH_WEIGHT_FRACTION = 0.12  # of the new proposal


@dataclass(frozen=True)
class Accuracy:
    """What an estimate must reach.

    Attributes:
        max_error: The largest stated CDF error that is accepted.
        seed: Of the scrambling.
    """

    max_error: float = DEFAULT_MAX_ERROR
    seed: int = REFERENCE_SEED


def estimate_posterior(
    target: ImportanceTarget, accuracy: Accuracy | None = None, uncovered_mass: float = 0.0
) -> ExactPosterior:
    """Integrate a density.

    Args:
        target: The density, and the quantities whose marginals are required.
        accuracy: The error to reach. Default: that of `check`.
        uncovered_mass: What the caller knows that `target.evaluate` misses; it adds to the error.

    Returns:
        The posterior, whose `cdf_error` is at most `accuracy.max_error`.

    Raises:
        IntegrationError: That error was not reached within the budget.
    """
    accuracy = accuracy or Accuracy()
    rng, max_error = np.random.default_rng(accuracy.seed), accuracy.max_error
    if uncovered_mass >= max_error:
        details = (
            f"the proposal misses {uncovered_mass:.2g} of the mass, over max_error={max_error:g}"
        )
        raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)
    with np.errstate(all="ignore"):
        fit, stages = fit_proposal(target, rng)
        if not fit.efficiency:
            raise IntegrationError(
                FailureCause.ZERO_DENSITY, "no point with a finite density was found"
            )
        proposal = fit.target.add_defensive_components(fit.proposal)
        replicates = SobolReplicates(fit.target, proposal, rng)
        replicates, posterior = _extend_until_accurate(replicates, max_error - uncovered_mass)
        error = posterior.cdf_error + uncovered_mass + replicates.compute_uncovered_mass()
        pareto_k = replicates.compute_pareto_k()
    effective_size = posterior.effective_size

    def extend_sample(required: float) -> float:
        nonlocal effective_size
        while effective_size < required:
            count = replicates.weights.size
            longer = min(2 * count * required / effective_size, _get_max_stored_count(fit.target))
            if (longer := _round_down(min(longer, MAX_POINTS))) <= count:
                break
            with threadpool_limits(1), np.errstate(all="ignore"):
                replicates.extend(longer // REPLICATE_COUNT)
                effective_size = replicates.tabulate_posterior().effective_size
        return effective_size

    posterior = replace(
        posterior,
        cdf_error=error,
        pareto_k=pareto_k,
        stages=tuple(stages),
        extend_sample=extend_sample,
    )
    # Among nearly equal weights, k describes a tail that does not matter.
    has_large_weights = replicates.weights.max() * replicates.weights.size > LARGE_WEIGHT
    has_heavy_tail = has_large_weights and pareto_k > fit.target.max_pareto_k
    if error <= max_error and replicates.ess >= MIN_ESS and not has_heavy_tail:
        return posterior
    details = (
        f"after {replicates.weights.size:,} points, the {target.method} method "
        f"had an ESS of {replicates.ess:,.0f}, a Pareto k of {pareto_k:.2f} and a CDF "
        f"error of {min(error, 1):.2g}, with max_error={max_error:g}"
    )
    raise IntegrationError(FailureCause.NOT_CONVERGED, details, posterior)


def _extend_until_accurate(
    replicates: SobolReplicates, max_error: float
) -> tuple[SobolReplicates, ExactPosterior]:
    """Extend the replicates until their error is small, or cannot become so within the budget."""
    target, restart_count = replicates.target, 0
    budget_factor = max(1, DEFAULT_MAX_ERROR / max_error) ** 2
    max_count = min(
        budget_factor * min(MAX_POINTS, target.max_cost / target.cost),
        _get_max_stored_count(target),
    )
    count = _round_down(
        min(
            np.clip(BASE_COST_BUDGET / 4 / target.cost, target.min_point_count, MAX_INITIAL_POINTS),
            max_count,
        )
    )
    while True:
        start, previous_count = (
            time.monotonic(),
            replicates.weights.size if replicates.points.size else 0,
        )
        replicates.extend(count // REPLICATE_COUNT)
        posterior = replicates.tabulate_posterior()
        error, seconds = posterior.cdf_error, time.monotonic() - start
        affordable = min(
            max_count, count + (count - previous_count) * get_remaining_seconds() / seconds / 1.5
        )
        tolerance = min(_choose_tolerance(target, error, count), max_error)
        required = _estimate_point_count(error, count, tolerance)
        if replicates.ess < MIN_ESS:
            required = max(required, SAFETY_FACTOR * count * MIN_ESS / replicates.ess)
        if not required:
            return replicates, posterior
        is_hopeless = (
            _estimate_point_count(error, count, max_error) > 2 * SAFETY_FACTOR * affordable
        )
        has_large_weights = replicates.weights.max() > max(error / 16, LARGE_WEIGHT / count)
        can_adapt = target.method != "annealed" and restart_count < MAX_RESTARTS
        if has_large_weights and can_adapt and affordable > 2 * count:
            # A few points make the error, which more of the same would reduce only slowly.
            replicates, restart_count = _add_high_weight_components(replicates), restart_count + 1
            count = _round_down(min(required, 2 * count))
        elif (
            longer := _round_down(min(required, MAX_GROWTH * count, affordable))
        ) > count and not is_hopeless:
            count = longer
        else:
            return replicates, posterior


def _get_max_stored_count(target: ImportanceTarget) -> float:
    return MAX_VALUES / (len(target.names) * target.draws_per_point + target.size)


def _round_down(point_count: float) -> int:
    """Sobol points are balanced only in powers of 2."""
    return int(REPLICATE_COUNT * 2 ** math.floor(math.log2(max(16, point_count / REPLICATE_COUNT))))


def _choose_tolerance(target: ImportanceTarget, error: float, point_count: int) -> float:
    budget = target.cost_budget_multiplier * BASE_COST_BUDGET
    cheap = (
        x
        for x in CDF_TOLERANCES
        if _estimate_point_count(error, point_count, x) * target.cost < budget
    )
    return next(cheap, target.fallback_cdf_tolerance)


def _estimate_point_count(cdf_error: float, point_count: int, tolerance: float) -> float:
    """Return the number of points that reaches `tolerance`; 0 if it is reached."""
    if cdf_error <= tolerance:
        return 0
    return float(SAFETY_FACTOR * point_count * (cdf_error / tolerance) ** CONVERGENCE_EXPONENT)


def _add_high_weight_components(replicates: SobolReplicates) -> SobolReplicates:
    """Return empty replicates of a proposal that covers the largest weights, which EM ignores."""
    target, proposal = replicates.target, replicates.proposal
    rows = np.argsort(-replicates.weights, axis=None)[:HIGH_WEIGHT_POINT_COUNT]
    points, weights = (
        replicates.points.reshape(-1, target.size)[rows],
        replicates.weights.ravel()[rows],
    )
    excess = weights - weights[-1]
    added = proposal.place_components(points[:4]).fit_weighted_points(
        points, excess / excess.sum(), steps=3
    )
    return SobolReplicates(target, proposal.mix_with(added, HIGH_WEIGHT_FRACTION), replicates.rng)
