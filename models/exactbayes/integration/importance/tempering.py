"""Search for modes by tempering.

Method: importance sampling along the geometric path from a Gaussian approximation of the prior to
the Laplace approximation at each known mode (Gelman and Meng 1998). A point belongs to the basin
of another mode if the density falls on the segment from it towards the known mode (the hill-valley
test; Ursem 1999). Newton's method then starts from the highest such points.

The weighted points are also an estimate of the mass that is independent of any fitted proposal.
No search finds every mode: a basin that receives no point at any temperature is missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.common.progress import update_step
from exactbayes.integration.importance.proposal import Proposal, compute_log_row_sums
from exactbayes.integration.importance.target import BASE_COST_BUDGET
from exactbayes.numerics.modes import (
    Mode,
    find_modes,
    is_rounding_error,
    select_distinct_modes,
    select_dominant_modes,
)

TEMPERING_COST_BUDGET = (
    BASE_COST_BUDGET / 4
)  # points times cost: a quarter of the base budget of a reference
POINT_COUNT_RANGE = 256, 250_000
TEMPERATURE_COUNT = 8
MAX_INVERSE_TEMPERATURE = 0.3  # the reference's own proposal covers the rest of the path
MAX_TEMPERED_MODES = 8  # known modes around which points are drawn
MAX_ROUNDS = 3  # each new mode starts another round
SHELL_SIZE = 32  # points at a similar distance from their mode, of which the highest is tested
# Fractions of the segment. The first finds the near side of a narrow basin; the others find a gap.
VALLEY_STEPS = 0.02, 0.25, 0.5, 0.75
MIN_DISTANCE = 4.0  # in sds, between two modes
NEWTON_COST = 12  # evaluations for each element of the Hessian, over one maximisation
START_COUNT_RANGE = 1, 32
MAX_COMPARED_MODES = 64
MAX_AUDIT_POINTS = 256
AUDIT_DIVISOR = 8  # of the points; each audit point costs five more evaluations


@dataclass(frozen=True)
class Exploration:
    """The modes after the search, and the points that carried the most mass in it."""

    modes: list[Mode]
    points: Array
    """Shape (n, d)."""
    log_masses: Array
    """Each point's term in an unbiased estimate of the normalising constant, shape (n,)."""


def search_by_tempering(
    log_density: LogDensity,
    modes: Sequence[Mode],
    prior_points: Array,
    cost: float,
    discrete_count: int = 0,
    candidates: Array | None = None,
) -> Exploration:
    """Add the modes that tempered points reveal.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        modes: The known modes, largest mass first. Their covariance factors span the continuous
            coordinates.
        prior_points: Draws of the prior, shape (m, d). Without them the path starts from a wide
            Gaussian around the first mode.
        cost: Cost of the density at one point, in terms of a normal likelihood.
        discrete_count: Number of leading coordinates that keep the values of a known mode.
        candidates: Further points to test, shape (k, d). NaN stands for the first mode's value.

    Returns:
        The modes, with any new ones, and the audit points.
    """
    modes, size = list(modes), len(modes[0].covariance_factor)
    if not size:
        return Exploration(modes, prior_points[:0], np.empty(0))
    rng = np.random.default_rng(0)
    point_count = int(np.clip(TEMPERING_COST_BUDGET / 1.2 / (cost + 4 * size), *POINT_COUNT_RANGE))
    newton_cost = NEWTON_COST * (size**2 + size + 11) * cost
    start_count = int(np.clip(TEMPERING_COST_BUDGET / 2 / newton_cost, *START_COUNT_RANGE))
    for _ in range(MAX_ROUNDS):
        update_step("searching for modes by tempering")
        dominant = select_dominant_modes(modes)
        locations = [dominant[k] for k in rng.permutation(len(dominant))[:MAX_TEMPERED_MODES]]
        points, distances, log_proposal = _draw_tempered_points(
            locations, prior_points[:, discrete_count:], point_count, rng
        )
        values = log_density(points)
        shells = np.argsort(distances)[: len(points) // SHELL_SIZE * SHELL_SIZE].reshape(
            -1, SHELL_SIZE
        )
        highest = points[shells[np.arange(len(shells)), values[shells].argmax(axis=1)]]
        if candidates is not None:
            highest = np.vstack(
                [highest, np.where(np.isnan(candidates), modes[0].position, candidates)]
            )
        starts = _select_other_basins(log_density, highest, modes, start_count)
        if not len(starts):
            break
        found = find_modes(log_density, starts, discrete_count, max_iterations=30)
        new = [x for x in found if all(_are_distinct(x, old, discrete_count) for old in modes)]
        modes = select_distinct_modes([*modes, *new], discrete_count)
        if not {id(mode) for mode in new} & {id(mode) for mode in select_dominant_modes(modes)}:
            break
    log_masses = np.nan_to_num(values - log_proposal, nan=-np.inf, neginf=-np.inf)
    rows = np.argsort(-log_masses)[: min(MAX_AUDIT_POINTS, point_count // AUDIT_DIVISOR)]
    rows = rows[np.isfinite(log_masses[rows])]
    rows = rows[~is_rounding_error(log_density, points[rows], values[rows], discrete_count)]
    return Exploration(modes, points[rows], log_masses[rows])


def _are_distinct(first: Mode, second: Mode, discrete_count: int) -> bool:
    """The narrower mode sets the scale, since it may lie within the other."""
    distances = (
        a.compute_distance(b.position, discrete_count)
        for a, b in [(first, second), (second, first)]
    )
    return max(distances) > MIN_DISTANCE


def _draw_tempered_points(
    modes: list[Mode], prior_points: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return points, their squared distances from their modes, and the log point density."""
    size = len(modes[0].covariance_factor)
    per_temperature = max(1, count // len(modes) // TEMPERATURE_COUNT)
    points, distances, log_intensities = [], [], []
    for mode in modes:
        discrete, position = np.split(mode.position, [len(mode.position) - size])
        if len(prior_points) >= 20:
            prior = Proposal.from_quantiles(prior_points)
            prior_mean, prior_factor = prior.locations[0], prior.covariance_factors[0]
        else:
            widths = 30 * np.linalg.norm(mode.covariance_factor, axis=1) + np.abs(position) + 1
            prior_mean, prior_factor = position, np.diag(widths)
        # In these axes the mode has unit covariance and the prior has a diagonal one.
        axes, prior_scales, _ = np.linalg.svd(np.linalg.solve(mode.covariance_factor, prior_factor))
        factor, prior_precisions = mode.covariance_factor @ axes, prior_scales.clip(1, 1e12) ** -2.0
        lowest = min(
            MAX_INVERSE_TEMPERATURE / 3, float(np.exp(np.log(prior_precisions).mean())) / 2
        )
        betas = np.geomspace(lowest, MAX_INVERSE_TEMPERATURE, TEMPERATURE_COUNT)[:, None]
        precisions = betas + (1 - betas) * prior_precisions
        offset = np.linalg.solve(factor, prior_mean - position)
        means = (1 - betas) * prior_precisions * offset / precisions
        noise = rng.standard_normal((TEMPERATURE_COUNT, per_temperature, size))
        z = (means[:, None] + noise / np.sqrt(precisions)[:, None]).reshape(-1, size)
        squares = precisions @ (z**2).T - 2 * (precisions * means) @ z.T
        constants = (np.log(precisions / (2 * np.pi)) - precisions * means**2).sum(axis=1)
        log_mixture = compute_log_row_sums((constants[:, None] - squares) / 2)
        # Each mode's points estimate the whole mass, so the estimates are averaged.
        log_count = np.log(per_temperature * len(modes))
        log_intensities.append(log_mixture + log_count - np.linalg.slogdet(factor)[1])
        points.append(np.hstack([np.tile(discrete, (len(z), 1)), position + z @ factor.T]))
        distances.append(np.einsum("nd,nd->n", z, z))
    return np.vstack(points), np.concatenate(distances), np.concatenate(log_intensities)


def _select_other_basins(
    log_density: LogDensity, points: Array, modes: list[Mode], count: int
) -> Array:
    """Return up to `count` high points that a valley separates from every known mode."""
    values = log_density(points)
    order = np.argsort(-values)[: np.isfinite(values).sum()]
    points, floors = points[order], values[order] - 1e-9 * (1 + np.abs(values[order]))
    for mode in modes[:MAX_COMPARED_MODES]:
        offsets = mode.position - points
        offsets[:, : len(mode.position) - len(mode.covariance_factor)] = 0  # discrete values stay
        has_valley = np.any([log_density(points + t * offsets) < floors for t in VALLEY_STEPS], 0)
        points, floors = (x[has_valley][: 20 * count] for x in (points, floors))
        if not len(points):
            break
    # The highest points may all lie on one curved ridge, so some starts come from further down.
    ranks = np.unique(np.geomspace(1, max(1, len(points)), count).astype(int)) - 1
    return points if len(points) <= count else np.asarray(points[ranks])
