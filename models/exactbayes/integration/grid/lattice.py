"""The trapezoid rule on a lattice that grows and refines until it holds all the mass.

Method: an axis is extended while its boundary cells hold mass, and the step of the least converged
one is halved. `quadrature.py` gives the estimator, the error and the assumptions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from exactbayes.common.arrays import Array, build_cartesian_product, normalise_log_weights
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.posterior import resample_indices
from exactbayes.integration.grid.axes import Axis, Warp
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.numerics.modes import Mode
from exactbayes.numerics.splines import estimate_cumulative_error

MAX_NODES = 200_000
FIRST_STEP = 0.25
MIN_CELL_MASS = 1e-14
MAX_SLOPE = 4.0  # of the log mass over one cell; beyond it, a line would overshoot the density
MAX_BOUNDARY_MASS = 1e-10
TOLERANCES = np.array([1e-5, 1e-3, 1e-3])  # for the columns of Lattice.errors


@dataclass(frozen=True)
class Lattice:
    """Cells in coordinates `v`; the parameters, on the real line, are `shear @ v`.

    The shear has a unit diagonal, so it keeps volumes.
    """

    integrand: Integrand
    axes: tuple[Axis, ...]
    shear: Array
    log_values: Array

    @cached_property
    def _normalised(self) -> tuple[Array, float]:
        return normalise_log_weights(
            sum(np.ix_(*(axis.log_widths for axis in self.axes)), self.log_values)
        )

    @property
    def mass(self) -> Array:
        """The probability of each cell."""
        return self._normalised[0]

    @property
    def log_normaliser(self) -> float:
        """The log integral of the density."""
        return self._normalised[1]

    @cached_property
    def values(self) -> list[Array]:
        """Each parameter's value in each cell, as arrays that broadcast against `mass`."""
        nodes = np.ix_(*(axis.nodes for axis in self.axes))
        return [
            support.constrain_values(
                np.clip(
                    sum(w * v for w, v in zip(row, nodes, strict=True) if w), *support.grid_range
                )
            )
            for support, row in zip(self.integrand.supports, self.shear, strict=True)
        ]

    def select_nodes(
        self, stride: int | Sequence[int] = 1, min_mass: float = MIN_CELL_MASS
    ) -> tuple[Array, Array]:
        """Return the cells that hold mass, as rows of the parameters' values, and their weights.

        Args:
            stride: Takes every so many nodes along each continuous axis.
            min_mass: Lighter cells are left out.
        """
        strides = np.broadcast_to(stride, len(self.axes))
        subset = tuple(
            slice(None, None, n if axis.warp else 1)
            for axis, n in zip(self.axes, strides, strict=True)
        )
        *values, mass = (x[subset] for x in np.broadcast_arrays(*self.values, self.mass))
        is_finite = mass > min_mass
        return np.column_stack([x[is_finite] for x in values]), mass[is_finite] / mass[
            is_finite
        ].sum()

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw from the density that is log-linear within each cell.

        Args:
            count: The number of draws.
            rng: The random generator.

        Returns:
            Values of the parameters, shape (count, d).
        """
        cells, slopes, weights = self._log_linear_cells
        rows = resample_indices(weights, count, rng)
        slopes, is_inner = np.nan_to_num(slopes[rows], nan=1), ~np.isnan(slopes[rows])
        offsets = np.log1p(rng.random(slopes.shape) * np.expm1(slopes)) / slopes - 0.5
        indices = cells[rows] + offsets * is_inner
        nodes = np.column_stack(
            [axis.locate_nodes(x) for axis, x in zip(self.axes, indices.T, strict=True)]
        )
        limits = np.transpose([support.grid_range for support in self.integrand.supports])
        return self.integrand.constrain_values((nodes @ self.shear.T).clip(*limits))

    @cached_property
    def _log_linear_cells(self) -> tuple[Array, Array, Array]:
        """The cells with mass, the slopes of their log masses, and their integrals.

        A slope is NaN along a discrete axis and beside a zero density, where a draw stays on its
        node.
        """
        cells, masses = np.argwhere(self.mass > MIN_CELL_MASS), self.mass[self.mass > MIN_CELL_MASS]
        padded, slopes = np.pad(self.mass, 1), np.full(cells.shape, np.nan)
        for k in range(self.integrand.discrete, len(self.axes)):
            step = np.eye(len(self.axes), dtype=int)[k]
            after, before = (padded[tuple((cells + 1 + x).T)] for x in (step, -step))
            with np.errstate(all="ignore"):
                slopes[:, k] = np.log(after / before) / 2
        slopes = np.where(np.isfinite(slopes), slopes.clip(-MAX_SLOPE, MAX_SLOPE) + 1e-9, np.nan)
        return cells, slopes, masses * np.nanprod(np.sinh(slopes / 2) / (slopes / 2), axis=1)

    def sum_over_other_axes(self, cells: Array, axis: int) -> Array:
        """Return the profile along one axis.

        Args:
            cells: With the lattice's shape.
            axis: Its index.
        """
        return np.asarray(cells.sum(axis=tuple(set(range(cells.ndim)) - {axis})))

    @cached_property
    def _moment_fractions(self) -> list[list[Array]]:
        """For each parameter and axis, the share of each slice in moments 0, 1 and 2."""
        fractions = []
        for values in self.values:
            gap = np.abs(values - np.broadcast_to(values, self.mass.shape).flat[self.mass.argmax()])
            moments = [self.mass, first := self.mass * gap, first * gap]
            profiles = [
                np.array([self.sum_over_other_axes(moment, axis) for moment in moments])
                for axis in range(len(self.axes))
            ]
            fractions.append([p / (p.sum(axis=1, keepdims=True) + 1e-300) for p in profiles])
        return fractions

    def compute_boundary_mass_fractions(self, axis: int) -> Array:
        """Return the fraction in the outer slices, by parameter, moment and end.

        Args:
            axis: Its index.
        """
        fractions = np.array([fractions[axis][:, [0, -1]] for fractions in self._moment_fractions])
        if self.axes[axis].warp:
            return fractions
        return np.asarray(
            fractions * (self.axes[axis].nodes[[0, -1]] != self.integrand.supports[axis].grid_range)
        )

    @cached_property
    def converged(self) -> Array:
        """Whether each parameter's moments 0, 1 and 2 die out inside the lattice."""
        boundary_fractions = np.max(
            [self.compute_boundary_mass_fractions(axis) for axis in range(len(self.axes))],
            axis=(0, 3),
        )
        return np.asarray(np.logical_and.accumulate(boundary_fractions < 1e-7, axis=1))

    def compute_moments(self, parameter: int, mass: Array | None = None) -> Array:
        """Return the mean and sd, or NaN where they do not exist.

        Args:
            parameter: Its index.
            mass: Of each cell; by default the lattice's own.
        """
        mass, values = self.mass if mass is None else mass, self.values[parameter]
        mean = (mass * values).sum()
        sd = np.sqrt((mass * (values - mean) ** 2).sum())
        return np.where(self.converged[parameter, 1:], [mean, sd], np.nan)

    @cached_property
    def errors(self) -> Array:
        """For each axis, what changes when every second node is dropped.

        The columns are the largest shift of a mean or sd, in sds, the mass that moves between
        lines of cells, and the error of the CDF along the axis. All far exceed the error of the
        full lattice when the density is smooth.
        """
        size, indices = len(self.axes), np.indices(self.mass.shape, sparse=True)
        errors, continuous = np.zeros((size, 3)), range(self.integrand.discrete, size)
        full = np.array([self.compute_moments(parameter) for parameter in range(size)])
        scale = np.maximum(full[:, 1:], 1e-10 * np.abs(full[:, :1]) + 1e-300)
        # A jump along a diagonal shows only when the cells are dropped as on a chessboard.
        for axes in (list(c) for n in range(size) for c in combinations(continuous, n + 1)):
            half = 2 * self.mass * (sum(indices[axis] for axis in axes) % 2 == 0)
            coarse = [self.compute_moments(k, half / (half.sum() + 1e-300)) for k in range(size)]
            shift = np.nan_to_num(np.abs(coarse - full) / scale).max()
            coarsest = min(axes, key=lambda axis: self.axes[axis].size)
            errors[coarsest, 0] = max(errors[coarsest, 0], shift)
            if len(axes) == 1:
                moved = np.abs((half - self.mass).sum(axis=coarsest)).sum()
                errors[coarsest, 1:] = (
                    moved,
                    estimate_cumulative_error(self.sum_over_other_axes(self.mass, coarsest)),
                )
        return errors

    def has_room_for(self, axes: Sequence[Axis]) -> bool:
        """Return whether a lattice on `axes` is within the limits on cells and nodes.

        Args:
            axes: One for each parameter.
        """
        shape = [axis.size for axis in axes]
        return bool(
            np.prod(shape, dtype=float) <= self.integrand.max_cells and max(shape) <= MAX_NODES
        )

    @property
    def refined_axes(self) -> list[Axis]:
        """The axes with half the step along each continuous one."""
        return [axis.halve_step() if axis.warp else axis for axis in self.axes]

    def replace_axes(self, axes: Sequence[Axis]) -> "Lattice":
        """Return the lattice on other axes, evaluating only the cells that are new.

        Args:
            axes: One for each parameter.

        Raises:
            IntegrationError: It would have too many cells.
        """
        shape = [axis.size for axis in axes]
        if not self.has_room_for(axes):
            details = (
                f"grid quadrature needs more than max_cells={self.integrand.max_cells:,} cells"
            )
            raise IntegrationError(FailureCause.TOO_LARGE, details)
        log_values = np.full(shape, np.nan)
        if self.log_values.size:
            known = (
                np.arange(old.first, old.last + 1) * round(old.step / new.step) - new.first
                for old, new in zip(self.axes, axes, strict=True)
            )
            log_values[np.ix_(*known)] = self.log_values
        new = np.isnan(log_values)
        cells = build_cartesian_product(*(axis.nodes for axis in axes))[new.ravel()]
        log_values[new] = self.integrand(cells @ self.shear.T)
        return replace(self, axes=tuple(axes), log_values=log_values)


def fit_lattice(integrand: Integrand, modes: Sequence[Mode], shear: Array, cover: Array) -> Lattice:
    """Return a lattice that is extended and refined until it converges or is full.

    Args:
        integrand: The log density on the unconstrained scale.
        modes: Largest mass first.
        shear: Maps its coordinates to the real line, shape (d, d).
        cover: Further points that must lie inside it, shape (n, d).
    """
    axes = _build_initial_axes(integrand, modes, shear)
    for k, values in enumerate(np.linalg.solve(shear, cover.T) if len(cover) else ()):
        index, first = axes[k].find_index(values) + axes[k].first, axes[k].first
        first, last = min(first, np.floor(index.min())), max(axes[k].last, np.ceil(index.max()))
        axes[k] = replace(axes[k], first=int(first), last=int(last))
    lattice = Lattice(integrand, (), shear, np.empty(0)).replace_axes(axes)
    while np.isfinite(lattice.log_values.max()):
        axes = [
            axis.extend(
                lattice.compute_boundary_mass_fractions(k).max(axis=(0, 1)) > MAX_BOUNDARY_MASS,
                support.grid_range,
            )
            for k, (axis, support) in enumerate(zip(lattice.axes, integrand.supports, strict=True))
        ]
        if [axis.size for axis in axes] == list(lattice.mass.shape):
            excess = (lattice.errors / TOLERANCES).max(axis=1)
            if excess.max() <= 1 or not lattice.converged[0, 0]:
                break
            axes[excess.argmax()] = axes[excess.argmax()].halve_step()
        if not lattice.has_room_for(axes):
            break
        lattice = lattice.replace_axes(axes)
    return lattice


def _build_initial_axes(integrand: Integrand, modes: Sequence[Mode], shear: Array) -> list[Axis]:
    discrete_count, unshear = integrand.discrete, np.linalg.inv(shear)
    locations = np.array([unshear @ mode.position for mode in modes]).T
    axes = [
        Axis(None, int(values.min()), int(values.max())) for values in locations[:discrete_count]
    ]
    # A lattice must resolve a mode's width along each axis, with the other coordinates fixed.
    inverses = np.linalg.inv(
        [unshear[discrete_count:, discrete_count:] @ mode.covariance_factor for mode in modes]
    )
    widths = 1 / np.linalg.norm(inverses, axis=1).T
    for support, location, width in zip(
        integrand.supports[discrete_count:], locations[discrete_count:], widths, strict=True
    ):
        warp = Warp.from_modes(location, 2 * width)
        ends = np.clip(
            [(location - 7 * width).min(), (location + 7 * width).max()], *support.grid_range
        )
        first, last = warp.convert_to_steps(ends) / FIRST_STEP
        axes.append(Axis(warp, int(np.ceil(first)), int(np.floor(last)), FIRST_STEP))
    return axes
