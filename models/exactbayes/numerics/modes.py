"""The search for the modes of a log density, from its values alone.

Method: multistart Newton maximisation. Start generators then propose further starts from the modes
that were found, such as their symmetric points or the maxima along each axis.

No search finds every mode: one whose basin holds no start is missed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from exactbayes.common.arrays import Array, LogDensity
from exactbayes.numerics.newton import fit_conditional_laplace

NEGLIGIBLE_LOG_MASS = 30.0  # below the best mode's; such a mode is dropped
DOMINANT_LOG_MASS = 12.0  # below the best mode's; within it, a mode can move a CDF
BOUNDARY_DISTANCE = 5.0  # sds within which a zero density puts a mode on a boundary
SCANNED_SCALES = 2.0 ** np.arange(-30, 15)
ROUNDING_STEP = 1e-14  # relative; no true density changes over it
ROUNDING_LOG_DENSITY = 0.3  # a larger change over that step is rounding error


@dataclass(frozen=True)
class Mode:
    """A local maximum, near which the density is that of `position + covariance_factor @ z`.

    Attributes:
        position: Shape (d,). Discrete coordinates come first.
        covariance_factor: Of the continuous coordinates.
        log_density: At the position.
    """

    position: Array
    covariance_factor: Array
    log_density: float

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, up to a constant that all modes share."""
        return self.log_density + float(np.linalg.slogdet(self.covariance_factor)[1])

    def compute_distance(self, point: Array, discrete_count: int) -> float:
        """Return the Mahalanobis distance to a point; infinity if the discrete values differ.

        Args:
            point: Shape (d,).
            discrete_count: The number of leading discrete coordinates.
        """
        if (point != self.position)[:discrete_count].any():
            return np.inf
        offset = (point - self.position)[discrete_count:]
        return float(np.linalg.norm(np.linalg.solve(self.covariance_factor, offset)))


type StartGenerator = Callable[[list[Mode]], Array]
"""Maps the modes so far, largest mass first, to further starts of shape (n, d)."""


def find_modes(
    log_density: LogDensity,
    starts: Array,
    discrete_count: int = 0,
    max_iterations: int = 80,
    generators: Sequence[StartGenerator] = (),
) -> list[Mode]:
    """Maximise from every start, and then from those of each generator in turn.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        starts: Shape (n, d).
        discrete_count: The number of leading discrete coordinates, which keep their values.
        max_iterations: Maximum number of Newton steps from each start.
        generators: Each sees the modes that were found before it.

    Returns:
        The distinct modes, largest mass first; none if no start has a finite density.
    """
    with np.errstate(all="ignore"):
        modes = _maximise_from(log_density, starts, discrete_count, max_iterations)
        for generate_starts in generators if modes else ():
            if len(starts := generate_starts(modes)):
                found = _maximise_from(log_density, starts, discrete_count, max_iterations)
                modes = select_distinct_modes([*modes, *found], discrete_count)
    return modes


def _maximise_from(
    log_density: LogDensity, starts: Array, discrete_count: int, max_iterations: int
) -> list[Mode]:
    fit = fit_conditional_laplace(log_density, starts, range(discrete_count), max_iterations)
    points, values = np.hstack([starts[:, :discrete_count], fit.modes]), fit.log_densities
    rows = np.flatnonzero(values > -np.inf)
    is_spurious = is_rounding_error(log_density, points[rows], values[rows], discrete_count)
    # If all are spurious they are kept, so that the caller can report the loss of precision.
    rows = rows if is_spurious.all() else rows[~is_spurious]
    points, values = points[rows], values[rows]
    factors = _widen_boundary_factors(log_density, points, fit.factor.matrices[rows], values)
    modes = map(Mode, points, factors, values)
    return select_distinct_modes([x for x in modes if np.isfinite(x.log_mass)], discrete_count)


def _widen_boundary_factors(
    log_density: LogDensity, points: Array, factors: Array, log_densities: Array
) -> Array:
    """Return the factors, with those of modes on a boundary measured by a scan of each axis.

    Finite differences shrink there until they fit inside, which would make the mass seem nil.
    """
    if not factors.size:
        return factors
    size = factors.shape[1]
    axes = np.eye(points.shape[1])[-size:]

    def evaluate(rows: Array, offsets: Array) -> Array:
        trials = points[rows, None] + offsets
        return log_density(trials.reshape(-1, trials.shape[-1])).reshape(trials.shape[:-1])

    offsets = BOUNDARY_DISTANCE * factors.swapaxes(1, 2) @ axes
    nearby = evaluate(np.arange(len(points)), np.hstack([offsets, -offsets]))
    if not len(rows := np.flatnonzero(~np.isfinite(nearby).all(axis=1))):
        return factors
    offsets = np.multiply.outer(np.outer([1, -1], SCANNED_SCALES), axes).reshape(-1, axes.shape[1])
    is_high = evaluate(rows, offsets) > log_densities[rows, None] - 1
    is_connected = np.logical_and.accumulate(is_high.reshape(len(rows), 2, -1, size), axis=2)
    scales = SCANNED_SCALES[(is_connected.sum(axis=2).max(axis=1) - 1).clip(0)]
    is_wider = np.log(scales).sum(axis=1) > np.linalg.slogdet(factors[rows])[1] + size
    widened = factors.copy()
    widened[rows[is_wider]] = scales[is_wider, None] * np.eye(size)
    return widened


def is_rounding_error(
    log_density: LogDensity, points: Array, log_densities: Array, discrete_count: int = 0
) -> Array:
    """Return whether each log density is an artefact of cancellation, which a tiny move undoes.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        points: Shape (n, d).
        log_densities: Theirs, shape (n,).
        discrete_count: The number of leading discrete coordinates.
    """
    if not len(points):
        return np.zeros(0, bool)
    offsets = ROUNDING_STEP * (1 + np.abs(points)) * (np.arange(points.shape[1]) >= discrete_count)
    nearby = log_density(np.vstack([points + k * offsets for k in (-3, -1, 1, 3)])).reshape(4, -1)
    return np.asarray(
        (np.isfinite(nearby) & (np.abs(nearby - log_densities) > ROUNDING_LOG_DENSITY)).sum(axis=0)
        > 1
    )


def select_dominant_modes(modes: Sequence[Mode]) -> list[Mode]:
    """Return the first mode, and those whose mass matters beside it.

    Args:
        modes: Largest mass first.
    """
    return [mode for mode in modes if mode.log_mass >= modes[0].log_mass - DOMINANT_LOG_MASS]


def select_distinct_modes(modes: list[Mode], discrete_count: int) -> list[Mode]:
    """Return the modes without duplicates or negligible ones, largest mass first.

    Args:
        modes: In any order.
        discrete_count: The number of leading discrete coordinates.
    """
    groups: dict[bytes, list[Mode]] = {}
    for mode in sorted(modes, key=lambda mode: -mode.log_density):
        selected = groups.setdefault(mode.position[:discrete_count].tobytes(), [])
        if not any(other.compute_distance(mode.position, discrete_count) < 1 for other in selected):
            selected.append(mode)
    ranked = sorted(
        (p for selected in groups.values() for p in selected), key=lambda p: -p.log_mass
    )
    return [mode for mode in ranked if mode.log_mass > ranked[0].log_mass - NEGLIGIBLE_LOG_MASS]
