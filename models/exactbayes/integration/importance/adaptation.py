"""Fit a Student-t mixture to a density by adaptive importance sampling.

Method: population Monte Carlo. Each round draws Sobol points from the current proposal, weights the
last three rounds together by the balance heuristic (Cornuet et al. 2012), and refits the mixture by
weighted EM (Cappé et al. 2008). Its points never enter the final estimate, so a poor fit costs only
efficiency. The thresholds are empirical: see the `references` calibration suite.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import qmc

from exactbayes.common.arrays import Array, normalise_log_weights
from exactbayes.common.progress import update_step
from exactbayes.integration.importance.proposal import Proposal, temper_weights
from exactbayes.integration.importance.target import (
    BASE_COST_BUDGET,
    MAX_COST_BUDGET,
    ImportanceTarget,
)

MAX_ROUNDS = 5
MAX_COMPONENTS = 24
NEGLIGIBLE_MODE_MASS = 1e-7
MIN_MODE_WEIGHT = 0.02  # so that the mass of a light mode can be measured
TRACE_WEIGHT = 0.4  # of the component that is fitted to the trace
TRACE_VARIANCE_RANGE = 0.3, 3.0  # relative to the mode's; within it the trace adds nothing
POINTS_PER_DIMENSION_RANGE = 100, 600  # in one round
ROUND_SIZE_RANGE = 256, 8_192
REFIT_POINTS_PER_DIMENSION = 30  # the ESS to which the weights are tempered
TAIL_POINT_COUNT = 4_096  # on which the degrees of freedom are chosen
NEW_MASS_LOG_RATIO = 0.5  # a round that finds this much more has seen what the best one missed
FIRST_ROUND_EFFICIENCY = 0.85  # ends the adaptation at once
SUFFICIENT_EFFICIENCY = 0.75  # ends it in a later round, less EFFICIENCY_DECAY for each
EFFICIENCY_DECAY = 0.03
MIN_SPLIT_POWER = 0.4  # weights that were tempered more cannot fit further components
MIN_TAIL_EFFICIENCY = 0.3


@dataclass(frozen=True)
class ProposalFit:
    """The state of the adaptation.

    Attributes:
        target: In the coordinates of the proposal.
        proposal: The best so far, without its defensive components.
        efficiency: The ESS of its points, over their number; 0 if none had a density.
        log_normaliser: Its estimate of the log of the total mass.
        points: The last that were weighted, shape (n, d).
        weights: Theirs, tempered, shape (n,).
    """

    target: ImportanceTarget
    proposal: Proposal
    efficiency: float
    log_normaliser: float
    points: Array
    weights: Array


def build_initial_proposal(target: ImportanceTarget) -> Proposal:
    """Return a component at each mode, and one over the trace if that has another shape.

    Args:
        target: The density.
    """
    modes, draws = target.modes[: 2 * MAX_COMPONENTS], target.posterior_draws
    masses = normalise_log_weights(np.array([mode.log_mass for mode in modes]))[0]
    rows: list[int] = np.flatnonzero(masses > NEGLIGIBLE_MODE_MASS).tolist()
    locations = np.array([modes[k].position for k in rows])
    factors = np.array([modes[k].covariance_factor for k in rows])
    weights = np.sqrt(masses[rows]) + MIN_MODE_WEIGHT
    proposal = Proposal.from_components(weights, locations, factors, max(6, target.size))
    if len(draws) <= 2 * target.size:
        return proposal
    whitened = np.linalg.solve(factors[0], (draws - locations[0]).T)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(whitened)))
    is_alike = TRACE_VARIANCE_RANGE[0] < variances[0] <= variances[-1] < TRACE_VARIANCE_RANGE[1]
    if is_alike or not variances[0] > 1e-12 * variances[-1] > 0:
        return proposal
    factor = factors[0] @ directions * np.sqrt(variances)
    return proposal.mix_with(Proposal.from_student_t(draws.mean(axis=0), factor, 12), TRACE_WEIGHT)


def adapt_proposal(
    target: ImportanceTarget, proposal: Proposal, rng: np.random.Generator
) -> ProposalFit:
    """Return the best of a series of refits.

    Args:
        target: The density.
        proposal: The initial one.
        rng: Scrambles the Sobol points.
    """
    size = target.size
    affordable = np.clip(
        BASE_COST_BUDGET / 100 / target.cost, *np.multiply(POINTS_PER_DIMENSION_RANGE, size)
    )
    count = 2 ** math.ceil(math.log2(affordable.clip(*ROUND_SIZE_RANGE)))
    rounds: list[tuple[Array, Array, Proposal]] = []
    efficiencies = [0.0]
    best = ProposalFit(target, proposal, 0, -np.inf, proposal.locations, proposal.weights)
    for index in range(MAX_ROUNDS):
        update_step(f"adapting the importance sampler, round {index + 1}")
        defensive = target.add_defensive_components(proposal)
        points = defensive.draw(qmc.Sobol(size + 2, rng=rng).random(count))
        values, log_proposal = target.log_density(points), defensive.log_density(points)
        values[target.find_rounding_outliers(points, values - log_proposal)] = -np.inf
        if not (is_finite := np.isfinite(values + log_proposal)).any():
            break
        weights, log_sum = normalise_log_weights((values - log_proposal)[is_finite])
        efficiency, log_normaliser = 1 / (weights @ weights) / count, log_sum - np.log(count)
        if (
            efficiency > max(efficiencies)
            or log_normaliser > best.log_normaliser + NEW_MASS_LOG_RATIO
        ):
            best = replace(
                best, proposal=proposal, efficiency=efficiency, log_normaliser=log_normaliser
            )
        efficiencies.append(efficiency)

        rounds = [*rounds[-2:], (points[is_finite], values[is_finite], defensive)]
        points, values = (np.concatenate(x) for x in list(zip(*rounds, strict=True))[:2])
        log_weights = values - np.logaddexp.reduce([q.log_density(points) for *_, q in rounds])
        weights, power = temper_weights(
            log_weights, min(REFIT_POINTS_PER_DIMENSION * size, len(points) / 8)
        )
        best = replace(best, points=points, weights=weights)
        latest = [x[-TAIL_POINT_COUNT:] for x in (points, weights, values)]
        sufficient = (
            SUFFICIENT_EFFICIENCY - EFFICIENCY_DECAY * index if index else FIRST_ROUND_EFFICIENCY
        )
        if efficiency > sufficient and best.proposal is proposal:
            return replace(best, proposal=proposal.optimise_tails(*latest))
        is_over_budget = count * index * target.cost > MAX_COST_BUDGET / 4
        if index + 1 == MAX_ROUNDS or is_over_budget:
            break
        if power > MIN_SPLIT_POWER and index:
            supported = int(1 / (weights @ weights) / (4 * size + size**2 / 4))
            proposal = proposal.split(
                min(2 * len(proposal.weights), MAX_COMPONENTS, supported), rng
            )
        proposal = proposal.fit_weighted_points(
            points, weights, steps=6 if len(proposal.weights) > 1 else 3
        )
        if power == 1 and efficiency > MIN_TAIL_EFFICIENCY:
            proposal = proposal.optimise_tails(*latest)
    return best
