"""Annealed importance sampling from a standard normal to another density.

Method: Neal (2001), along the geometric path. The moves are Hamiltonian Monte Carlo that integrates
the Gaussian part exactly, over a quarter of its period (Shahbaba et al. 2014).
Estimator: the mean weight is unbiased for the ratio of the normalising constants, and the weighted
draws are consistent, whether or not the moves mix. Moves after the last temperature keep the
weight, and give further draws.
Error: the caller's independent replicates measure it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array

type LogRatio = Callable[[Array], tuple[Array, Array]]
"""Maps scores (..., d) to the log of the target over the standard normal, and to its gradient."""

TRAJECTORY_ANGLE = np.pi / 2  # makes a Gaussian's next point independent of the last
DIVERGENT_ENERGY_ERROR = 20.0
NEGLIGIBLE_LOG_WEIGHT = 3.0  # below the median; such a particle may be stuck anywhere
STEP_JITTER = 3.0  # 28% of the steps are shortened at random, to enter regions of high curvature


@dataclass(frozen=True)
class AnnealingSchedule:
    """How much work each particle gets.

    Attributes:
        inverse_temperatures: Increasing to 1. With 1 alone, this is plain importance sampling.
        leapfrog_count: The gradients in one move.
        draw_count: How many draws a particle gives. With one temperature and one draw, none moves.
        thinning: The number of moves for each draw.
    """

    inverse_temperatures: tuple[float, ...] = (1.0,)
    leapfrog_count: int = 2
    draw_count: int = 1
    thinning: int = 1

    @property
    def temperature_count(self) -> int:
        """The number of steps along the path."""
        return len(self.inverse_temperatures)

    @property
    def move_count(self) -> int:
        """One at each temperature but the last, and then those for the draws."""
        is_plain = self.temperature_count == self.draw_count == 1
        return 0 if is_plain else self.temperature_count - 1 + self.draw_count * self.thinning

    @property
    def gradient_count(self) -> int:
        """For one particle."""
        return 1 + self.move_count * self.leapfrog_count


@dataclass(frozen=True)
class Particles:
    """Points with their values of a `LogRatio`.

    Attributes:
        scores: Shape (..., d).
        log_ratios: Shape (...).
        gradients: Of the log ratios, shape (..., d).
    """

    scores: Array
    log_ratios: Array
    gradients: Array


@dataclass(frozen=True)
class AnnealedParticles:
    """The result of a run.

    Attributes:
        log_weights: Shape (...).
        draws: Scores, shape (draw_count, ..., d).
        log_ratios: Before each step along the path, shape (temperatures, ...).
        acceptance_rate: Of the last moves, which meet the most curvature.
        divergence_rate: Of the same moves, among the particles that have weight.
    """

    log_weights: Array
    draws: Array
    log_ratios: Array
    acceptance_rate: float
    divergence_rate: float


def anneal_particles(
    compute_log_ratio: LogRatio,
    scores: Array,
    schedule: AnnealingSchedule,
    rng: np.random.Generator,
) -> AnnealedParticles:
    """Move standard normal particles to the target.

    Args:
        compute_log_ratio: Of the target. Minus infinity rules a point out.
        scores: The particles, shape (..., d).
        schedule: The temperatures, and the numbers of leapfrog steps and draws.
        rng: Draws the momenta and the acceptances.

    Returns:
        Their weights and draws.
    """
    particles, powers = Particles(scores, *compute_log_ratio(scores)), schedule.inverse_temperatures
    log_ratios, draws, errors = [particles.log_ratios], [], []
    step_size = TRAJECTORY_ANGLE / schedule.leapfrog_count
    for move in range(schedule.move_count):
        power = powers[min(move, len(powers) - 1)]
        particles, energy_errors = move_particles(
            compute_log_ratio, particles, power, step_size, schedule.leapfrog_count, rng
        )
        errors.append(energy_errors)
        if power < 1:
            log_ratios.append(particles.log_ratios)
        elif (schedule.move_count - move - 1) % schedule.thinning == 0:
            draws.append(particles.scores)
    log_weights = np.tensordot(np.diff(powers, prepend=0), log_ratios, 1)
    has_weight = log_weights >= np.median(log_weights, axis=0) - NEGLIGIBLE_LOG_WEIGHT
    last_errors = np.array(errors[len(powers) * 7 // 8 :] or [np.zeros(log_weights.shape)])[
        :, has_weight
    ]
    return AnnealedParticles(
        log_weights=log_weights,
        draws=np.array(draws or [scores]),
        log_ratios=np.array(log_ratios),
        acceptance_rate=compute_acceptance_rate(last_errors),
        divergence_rate=float(np.mean(last_errors > DIVERGENT_ENERGY_ERROR)),
    )


def compute_acceptance_rate(energy_errors: Array) -> float:
    """Return the mean probability of acceptance.

    Args:
        energy_errors: From `move_particles`.
    """
    return float(np.exp(-np.maximum(energy_errors, 0)).mean())


def move_particles(
    compute_log_ratio: LogRatio,
    particles: Particles,
    power: float,
    step_size: float,
    step_count: int,
    rng: np.random.Generator,
) -> tuple[Particles, Array]:
    """Make one Hamiltonian move that leaves the tempered density invariant.

    Args:
        compute_log_ratio: Of the target.
        particles: Where to start.
        power: The inverse temperature.
        step_size: The largest angle of one step, in radians.
        step_count: The number of leapfrog steps.
        rng: Draws the momenta, the step sizes and the acceptances.

    Returns:
        The new particles, and the energy error of each proposal.
    """
    scores, log_ratios, gradients = particles.scores, particles.log_ratios, particles.gradients
    momenta = rng.standard_normal(scores.shape)
    angles = step_size * np.minimum(rng.exponential(STEP_JITTER, (*log_ratios.shape, 1)), 1)
    cosines, sines, half_steps = np.cos(angles), np.sin(angles), power * angles / 2
    initial_energies = _compute_gaussian_energy(scores, momenta) - power * log_ratios
    for step in range(step_count):
        momenta += (2 * half_steps if step else half_steps) * gradients
        scores, momenta = cosines * scores + sines * momenta, cosines * momenta - sines * scores
        log_ratios, gradients = compute_log_ratio(scores)
    momenta += half_steps * gradients
    errors = _compute_gaussian_energy(scores, momenta) - power * log_ratios - initial_energies
    is_accepted = errors < rng.exponential(size=errors.shape)
    moved = Particles(
        np.where(is_accepted[..., None], scores, particles.scores),
        np.where(is_accepted, log_ratios, particles.log_ratios),
        np.where(is_accepted[..., None], gradients, particles.gradients),
    )
    return moved, np.nan_to_num(errors, nan=np.inf)


def _compute_gaussian_energy(scores: Array, momenta: Array) -> Array:
    return np.asarray(np.vecdot(scores, scores) + np.vecdot(momenta, momenta)) / 2
