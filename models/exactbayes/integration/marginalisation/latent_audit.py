"""Test what the proposal of a latent field assumes: one mode, and tails that it can reach."""

import numpy as np

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.progress import update_step
from exactbayes.integration.marginalisation.latent_field import LatentField
from exactbayes.numerics.sparse_newton import SparseFit

RANDOM_START_SCALES = 2.0, 2.0, 4.0, 4.0, 8.0, 8.0  # in sds of the proposal
MIN_MODE_DISTANCE = 1.0  # in sds, along one standardised coordinate
# A mode that differs in many coordinates can stand for many that each differ in one.
NEGLIGIBLE_LOG_MASS = 12.0  # for each coordinate that differs
MAX_SCANNED_AXES = 400
TAIL_DISTANCES = 5.0, 40.0  # in sds: beyond the plain proposal's reach, and beyond the moves'
MAX_TAIL_DENSITIES = 2e-3, 1e-4  # relative to the mode's, at those distances


def require_one_mode(field: LatentField, hypers: Array, starts: Array) -> None:
    """Run Newton's method from other starts, and compare what it finds with the usual mode.

    Args:
        field: The proposal.
        hypers: The hyperparameters of each start, shape (n, h).
        starts: Fields, such as those of the prior and the trace, shape (n, d).

    Raises:
        IntegrationError: Another mode has mass.
    """
    update_step("searching the latent field for further modes")
    central = field.central_fit
    scales = np.array(RANDOM_START_SCALES)[:, None, None]
    scores = scales * np.random.default_rng(0).normal(size=(len(scales), *central.modes.shape))
    scattered = np.vstack([central.transform(scores)[:, 0], -central.modes])
    hypers = np.vstack([hypers, np.tile(field.centre, (len(scattered), 1))])
    starts = np.vstack([starts, scattered])

    def has_other_mode(rows: Array) -> bool:
        usual = field.fit(hypers[rows])[0]
        found, counts, log_mass_ratios = _find_modes(field, hypers[rows], usual, starts[rows])
        suspects = np.flatnonzero(log_mass_ratios > -NEGLIGIBLE_LOG_MASS * counts)
        return any(
            _has_mass_in_part(field, hypers[rows][k], found[k], counts[k], log_mass_ratios[k])
            for k in suspects
        )

    if any(map_in_threads(has_other_mode, field.split_into_chunks(np.arange(len(starts))))):
        details = "the latent field has several modes, given its hyperparameters"
        raise IntegrationError(FailureCause.TOO_MANY_MODES, details)


def _find_modes(
    field: LatentField, hypers: Array, usual: SparseFit, starts: Array
) -> tuple[Array, Array, Array]:
    """Return the modes, in how many coordinates each is unusual, and their relative log masses."""
    found, is_converged = field.fit(hypers, starts)
    distances = np.abs(usual.factor.solve((found.modes - usual.modes)[None])[0])
    counts = np.sum(distances > MIN_MODE_DISTANCE, axis=1)
    # A mode is of no account at hyperparameters that have no mass.
    floor = field.central_fit.log_masses - NEGLIGIBLE_LOG_MASS
    ratios = found.log_masses - np.maximum(usual.log_masses, floor)
    return found.modes, counts, np.where(is_converged & (counts > 0), ratios, -np.inf)


def _has_mass_in_part(
    field: LatentField, hypers: Array, mode: Array, count: int, log_mass_ratio: float
) -> bool:
    """A light mode may be the sum of several that have mass, so its differences are bisected."""
    if log_mass_ratio > -NEGLIGIBLE_LOG_MASS:
        return True
    repeated = np.tile(hypers, (2, 1))
    usual = field.fit(repeated)[0]
    distances = np.abs(usual.factor.solve((mode - usual.modes)[None])[0, 0])
    is_first = np.arange(len(mode)) <= np.median(
        np.flatnonzero(distances >= min(MIN_MODE_DISTANCE, distances.max()))
    )
    starts = np.where([is_first, ~is_first], mode, usual.modes)
    return any(
        part_count < count
        and ratio > -NEGLIGIBLE_LOG_MASS * part_count
        and _has_mass_in_part(field, hypers, part, part_count, ratio)
        for part, part_count, ratio in zip(
            *_find_modes(field, repeated, usual, starts), strict=True
        )
    )


def has_heavy_tails(field: LatentField) -> bool:
    """Return whether the density along a standardised axis falls too slowly for plain weights.

    Args:
        field: The proposal.

    Raises:
        IntegrationError: It falls too slowly even for annealing.
    """
    hypers, size = field.centre[None], len(field.start)
    fit = field.central_fit
    # The border comes last, and its coordinates are the least alike.
    half = MAX_SCANNED_AXES // 2
    axes = np.union1d(np.linspace(0, size - 1, half).astype(int), np.arange(size)[-half:])
    scores = np.zeros((len(axes), 1, size))
    scores[np.arange(len(axes)), 0, axes] = 1
    offsets = fit.factor.multiply(scores)
    near, far = (
        max(
            field.partition.compute_gradients(hypers, fit.modes + x * offsets)[0].max()
            for x in (distance, -distance)
        )
        - fit.log_densities[0]
        for distance in TAIL_DISTANCES
    )
    if far > np.log(MAX_TAIL_DENSITIES[1]):
        details = f"the latent field has mass over {TAIL_DISTANCES[1]:g} sd from its mode"
        raise IntegrationError(FailureCause.ASSUMPTION_VIOLATED, details)
    return bool(near > np.log(MAX_TAIL_DENSITIES[0]))
