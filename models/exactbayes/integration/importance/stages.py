"""The stages that improve a proposal whose first fit is poor, in the order in which they run.

Each stage has a condition on the efficiency so far. A change of coordinates is kept only if it is
more efficient and finds all the mass. The thresholds are empirical: the `stages` calibration suite
measures what is lost without each stage.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from exactbayes.exact.posterior import resample_indices
from exactbayes.integration.importance.adaptation import (
    TAIL_POINT_COUNT,
    ProposalFit,
    adapt_proposal,
    build_initial_proposal,
)
from exactbayes.integration.importance.power_transform import PowerTransform, fit_power_transform
from exactbayes.integration.importance.proposal import Proposal, compute_weighted_moments
from exactbayes.integration.importance.tail_transform import TailTransform, fit_tail_transform
from exactbayes.integration.importance.target import ImportanceTarget
from exactbayes.numerics.modes import select_dominant_modes

FUNNEL_POINT_COUNT = 1_000
# Efficiencies: the ESS per point.
LOW_EFFICIENCY = 0.3
DEGENERATE_EFFICIENCY = 0.05  # below it, the weighted points say little
POWER_EFFICIENCY_RATIO = 0.85  # the gain is in a far tail, which the efficiency seldom shows
LOG_MASS_TOLERANCE = 0.3  # a transform that finds less has lost a mode
MAX_UNCOVERED_MASS = 0.001
MAX_VALIDATION_WEIGHT = 300.0  # times the mean; a validation point above it gets a component
MAX_ADDED_COMPONENTS = 4


@dataclass(frozen=True)
class ProposalStage:
    """One step of the adaptation.

    Attributes:
        name: As it is recorded in the posterior's `stages`.
        is_needed: The condition on the fit so far.
        improve: Returns a better fit, or the same one.
    """

    name: str
    is_needed: Callable[[ProposalFit], bool]
    improve: Callable[[ProposalFit, np.random.Generator], ProposalFit]


def fit_proposal(
    target: ImportanceTarget, rng: np.random.Generator
) -> tuple[ProposalFit, list[str]]:
    """Fit a Student-t mixture proposal by adaptive importance sampling.

    Args:
        target: The log density, its modes and its validation points.
        rng: Random generator that scrambles the Sobol points.

    Returns:
        The fit, and the names of the stages that changed it.
    """
    fit = _start_fit(target, rng)
    names: list[str] = []
    for stage in STAGES if fit.efficiency else ():
        if stage.is_needed(fit) and (improved := stage.improve(fit, rng)) is not fit:
            fit, names = improved, [*names, stage.name]
    return fit, names


def _start_fit(target: ImportanceTarget, rng: np.random.Generator) -> ProposalFit:
    return adapt_proposal(target, build_initial_proposal(target), rng)


def _marginalise_latent_values(fit: ProposalFit, rng: np.random.Generator) -> ProposalFit:
    assert fit.target.marginalise
    draws = fit.points[resample_indices(fit.weights, FUNNEL_POINT_COUNT, rng)]
    marginal = fit.target.marginalise(draws, fit.efficiency < LOW_EFFICIENCY)
    return _start_fit(marginal, rng) if marginal else fit


def _can_fit_power(fit: ProposalFit) -> bool:
    """One transform cannot serve several modes."""
    is_unimodal = len(select_dominant_modes(fit.target.modes)) == 1
    return is_unimodal and fit.efficiency > DEGENERATE_EFFICIENCY


def _apply_power_transform(fit: ProposalFit, rng: np.random.Generator) -> ProposalFit:
    points, weights = fit.points[-TAIL_POINT_COUNT:], fit.weights[-TAIL_POINT_COUNT:]
    if not (transform := fit_power_transform(points, weights / weights.sum())):
        return fit
    return _try_transform(fit, transform, POWER_EFFICIENCY_RATIO, rng)


def _apply_tail_transform(fit: ProposalFit, rng: np.random.Generator) -> ProposalFit:
    draws = fit.points[resample_indices(fit.weights, TAIL_POINT_COUNT // 2, rng)]
    return _try_transform(fit, fit_tail_transform(draws), 1, rng)


def _try_transform(
    fit: ProposalFit,
    transform: PowerTransform | TailTransform,
    min_efficiency_ratio: float,
    rng: np.random.Generator,
) -> ProposalFit:
    moments = compute_weighted_moments(transform.apply(fit.points), fit.weights)
    initial = Proposal.from_student_t(*moments, max(8, fit.target.size))
    other = adapt_proposal(fit.target.reparameterise(transform), initial, rng)
    has_all_mass = other.log_normaliser > fit.log_normaliser - LOG_MASS_TOLERANCE
    is_efficient = other.efficiency > min_efficiency_ratio * fit.efficiency
    return other if has_all_mass and is_efficient else fit


def _cover_validation_points(fit: ProposalFit, rng: np.random.Generator) -> ProposalFit:
    """Refit with a component at each validation or audit point that has a large weight."""
    target, (points, log_densities) = fit.target, fit.target.validation_points
    for _ in range(2):
        proposal = target.add_defensive_components(fit.proposal)
        log_weights = log_densities - proposal.log_density(points) - fit.log_normaliser
        count = min(MAX_ADDED_COMPONENTS, np.sum(log_weights > np.log(MAX_VALIDATION_WEIGHT)))
        locations = points[np.argsort(-log_weights)[:count]]
        uncovered, masses = target.find_uncovered_points(
            proposal, fit.log_normaliser, MAX_VALIDATION_WEIGHT
        )
        if masses.sum() > MAX_UNCOVERED_MASS:
            locations = np.vstack([locations, uncovered[:MAX_ADDED_COMPONENTS]])
        if not len(locations):
            break
        extended = fit.proposal.mix_with(fit.proposal.place_components(locations), 0.2)
        other = adapt_proposal(target, extended, rng)
        if other.log_normaliser < fit.log_normaliser + 0.03 and other.efficiency < fit.efficiency:
            return replace(fit, proposal=fit.proposal.mix_with(other.proposal, 0.25))
        fit = other
    return fit


STAGES = [
    ProposalStage(
        "marginalisation", lambda fit: bool(fit.target.marginalise), _marginalise_latent_values
    ),
    ProposalStage(
        "tail transform", lambda fit: fit.efficiency < LOW_EFFICIENCY, _apply_tail_transform
    ),
    ProposalStage("power transform", _can_fit_power, _apply_power_transform),
    ProposalStage("validation points", lambda fit: True, _cover_validation_points),
]
