"""Test that the rules of nested quadrature reach all the mass of each group.

All groups are tested at once, at a few values of the global parameters. Trial effects lie at
log-uniform distances from each group's mode, and so are an importance sample of its tails. Newton's
method starts from the highest trials that a valley separates from every known mode.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, split_into_chunks
from exactbayes.integration.importance.tempering import VALLEY_STEPS
from exactbayes.integration.marginalisation.groups import Frame, Groups

RADIUS_RANGE = 2.0, 3_000.0  # in sds of a group's mode
START_COUNT = 3  # for Newton's method, in each group at each value of the global parameters
# The weight of one node, relative to its group's integral, above which nodes land there too rarely.
MAX_MODE_WEIGHT = 3.0
MAX_TAIL_WEIGHT = 300.0
NEGLIGIBLE_MASS = 1e-3  # summed over the groups


@dataclass(frozen=True)
class GroupAudit:
    """What the rules miss."""

    new_mode: Frame | None
    """A further mode of each group, if those that the rules miss have mass."""
    uncovered_mass: float
    """An estimate of the CDF error from the tails that the rules do not reach."""


def audit_groups(
    groups: Groups, global_values: Array, candidates: Array, trial_count: int
) -> GroupAudit:
    """Search each group for mass that its rules miss.

    Args:
        groups: The groups and their rules.
        global_values: Values of the global parameters, shape (n, d).
        candidates: Effects to try too, such as draws of the trace, shape (m, groups, effects).
        trial_count: Number of trials around each mode.

    Returns:
        Any new mode, and the mass that the rules miss.
    """
    if groups.discrete_states is not None:  # every value is summed
        return GroupAudit(None, 0.0)
    log_integrals = groups.integrate_groups(global_values)
    is_valid = np.isfinite(log_integrals).all(axis=1)
    if not is_valid.any():
        return GroupAudit(None, 0.0)
    global_values, log_integrals = global_values[is_valid], log_integrals[is_valid]
    fits = groups.fit_all_modes(global_values)
    locations, factor = fits[0].modes, fits[0].factor

    def evaluate(effects: Array) -> Array:
        chunks = split_into_chunks(effects, locations.size)
        return np.concatenate([groups.terms(global_values, x)[1] - log_integrals for x in chunks])

    offsets, log_jacobians = _draw_trial_offsets(trial_count, locations.shape)
    trials = fits[0].transform(offsets)
    others = [
        -locations[None],
        np.broadcast_to(candidates[:, None], (len(candidates), *locations.shape)),
    ]
    trials = np.concatenate([trials, *others])
    values = evaluate(trials)

    is_uncovered = values - groups.compute_log_node_density(fits, trials) > np.log(MAX_TAIL_WEIGHT)
    log_masses = values[:trial_count] + log_jacobians + factor.log_determinants
    tails = np.where(is_uncovered[:trial_count], np.exp(log_masses), 0).sum(axis=0)
    # A group's own marginal loses its tail, and the global parameters lose what varies with them.
    uncovered_mass = float(tails.mean(axis=0).max() + np.log1p(tails).sum(axis=1).std())

    is_separated = np.isfinite(values)
    floors = values - 1e-9 * (1 + np.abs(values))
    for fit in fits:
        test_points = (evaluate(trials + t * (fit.modes - trials)) for t in VALLEY_STEPS)
        is_separated &= np.any([x < floors for x in test_points], axis=0)
    if not is_separated.any():
        return GroupAudit(None, uncovered_mass)

    best = np.argsort(np.where(is_separated, -values, np.inf), axis=0)[:START_COUNT, ..., None]
    starts = np.take_along_axis(np.where(is_separated[..., None], trials, locations), best, axis=0)
    found = [groups.fit_mode(global_values, start, factor.matrices) for start in starts]
    modes, factors = (
        np.array([x.modes for x in found]),
        np.array([x.factor.matrices for x in found]),
    )
    values = evaluate(modes)
    is_missed = values - groups.compute_log_node_density(fits, modes) > np.log(MAX_MODE_WEIGHT)
    masses = np.where(is_missed, np.exp([x.log_masses for x in found] - log_integrals), 0)
    if not masses.max(axis=0).sum(axis=1).max() > NEGLIGIBLE_MASS:
        return GroupAudit(None, uncovered_mass)
    modes, factors, masses = (x.reshape(-1, *x.shape[2:]) for x in (modes, factors, masses))
    largest = masses.argmax(axis=0), np.arange(masses.shape[1])
    return GroupAudit((modes[largest], factors[largest]), uncovered_mass)


def _draw_trial_offsets(count: int, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return offsets with stratified log-uniform lengths, and the log volume of each."""
    rng, size = np.random.default_rng(0), shape[-1]
    log_range = np.ptp(np.log(RADIUS_RANGE))
    # Opposite directions share a stratum, so one effect is scanned on both sides.
    strata = (np.arange(count) // 2)[:, None, None]
    radii = RADIUS_RANGE[0] * np.exp(
        log_range * (strata + rng.random((count, *shape[:-1]))) / (count / 2)
    )
    directions = rng.normal(size=(count, *shape))
    directions[1::2] = -directions[: count - count % 2 : 2]
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    sphere_area = 2 * np.pi ** (size / 2) / special.gamma(size / 2)
    return radii[..., None] * directions, np.log(sphere_area * log_range / count * radii**size)
