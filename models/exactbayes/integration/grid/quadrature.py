"""The exact posterior of up to three parameters, by deterministic quadrature.

Method: the trapezoid rule on a warped, sheared lattice around every mode, on the unconstrained
scale. It converges exponentially for a smooth density (Trefethen and Weideman 2014).
Estimator: sums over the cells; a spline of the cumulative sums gives each CDF.
Error: the change when every second node is dropped, which far exceeds that of the full lattice.
Assumptions: the search found every mode, and the tails decay. `audit.py` tests the first, and the
mass in the boundary cells the second.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from exactbayes.common.arrays import (
    Array,
    Columns,
    LogDensity,
    apply_in_batches,
    build_cartesian_product,
    compute_mass_above,
)
from exactbayes.common.errors import FailureCause, InputError, IntegrationError
from exactbayes.common.validation import is_number, require_argument, require_probability
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.audit import find_uncovered_points, generate_scan_points
from exactbayes.integration.grid.integrand import MAX_CELLS, Integrand
from exactbayes.integration.grid.lattice import Lattice, fit_lattice
from exactbayes.integration.grid.search import has_nondecaying_tail, locate_mass
from exactbayes.integration.grid.tabulated import compute_axis_marginal
from exactbayes.numerics.modes import Mode
from exactbayes.numerics.support import Support

if TYPE_CHECKING:
    import xarray as xr

MAX_MOMENT_ERROR = 1e-4
MAX_CDF_ERROR = 2e-3
MAX_MODES = 40
MIN_MODE_SCALE = 1e-12  # a mode's width in a log or a logit, which are rounded at 1e-16


@dataclass(frozen=True, kw_only=True)
class GridPosterior(ExactPosterior):
    """A posterior by quadrature, which also gives conditionals and joint densities."""

    lattice: Lattice

    @property
    def _axes(self) -> dict[str, Marginal]:
        return {name: self.marginals[name] for name in self.free}

    def conditional(self, name: str, **given: float) -> Marginal:
        """Return one parameter's posterior when others are known.

        Args:
            name: That parameter.
            **given: The known values, as in `beta=10`.

        Raises:
            InputError: A name is unknown, or a value has no density.
        """
        names, integrand = list(self._axes), self.lattice.integrand
        supports = dict(zip(names, integrand.supports, strict=True))
        require_argument(name in names and name not in given, "name", f"one of {names}", name)
        for known, value in given.items():
            require_argument(known in names, "a keyword", f"one of {names}", known)
            require_argument(is_number(value), known, "a finite number", value)
            if not supports[known].lower <= value <= supports[known].upper:
                raise InputError(f"{known} = {value:g} is outside its prior")
        free = {other: supports[other] for other in names if other not in given}

        def log_density(points: Array) -> Array:
            columns = dict(zip(free, points.T, strict=True)) | given
            full = np.broadcast_arrays(*(columns[other] for other in names))
            return integrand.log_density(np.column_stack(full))

        probabilities = np.array([0.01, 0.5, 0.99])
        starts = build_cartesian_product(
            *(self._axes[other].quantile(probabilities) for other in free)
        )
        return integrate_density(log_density, free, starts).marginal(name)

    @property
    def mode(self) -> dict[str, float]:
        """The point of highest density."""
        from scipy.optimize import minimize

        integrand, discrete_count = self.lattice.integrand, self.lattice.integrand.discrete
        cells = np.stack(np.broadcast_arrays(*self.lattice.values), -1).reshape(-1, len(self._axes))
        best = cells[self._compute_cell_densities().argmax()]
        if discrete_count < len(best):
            scales = [np.ptp(m.credible_interval(0.5)) for m in self._axes.values()][
                discrete_count:
            ]
            limits = np.array([(s.lower, s.upper) for s in integrand.supports[discrete_count:]]).T

            def moved(offset: Array) -> Array:
                return np.append(
                    best[:discrete_count], np.clip(best[discrete_count:] + offset * scales, *limits)
                )

            def depth(offset: Array) -> float:
                return -float(integrand.log_density(moved(offset)[None])[0])

            simplex = 0.1 * np.eye(len(scales) + 1, len(scales), -1)
            options: Any = {"xatol": 1e-7, "initial_simplex": simplex}
            best = moved(minimize(depth, simplex[0], method="Nelder-Mead", options=options).x)
        return dict(zip(self._axes, best.tolist(), strict=True))

    def density(self, size: int = 201) -> "xr.DataArray":
        """Return the joint density on an even grid; probabilities along discrete axes.

        Args:
            size: The number of nodes along each axis.
        """
        import xarray as xr

        require_argument(
            isinstance(size, Integral) and size > 0, "size", "a whole number from 1 up", size
        )
        coords = {}
        for (name, marginal), axis in zip(self._axes.items(), self.lattice.axes, strict=True):
            edges = np.linspace(*marginal.credible_interval(1 - 2e-4), size + 1)
            coords[name] = axis.nodes if marginal.discrete else (edges[1:] + edges[:-1]) / 2
        logs = self.lattice.integrand.log_density(build_cartesian_product(*coords.values()))
        values = np.exp(logs - self.lattice.log_normaliser).reshape(
            [len(c) for c in coords.values()]
        )
        return xr.DataArray(values, coords, name="density")

    def highest_density_region(self, prob: float, size: int = 201) -> "xr.DataArray":
        """Return which cells of `density` make the smallest region that holds `prob`.

        Args:
            prob: The region's mass.
            size: The number of nodes along each axis.
        """
        require_probability(prob=prob)
        density = self.density(size)
        return density.copy(data=compute_mass_above(density.values, density.values) < prob).rename(
            "inside"
        )

    def _compute_cell_densities(self) -> Array:
        pairs = zip(self.lattice.integrand.supports, self.lattice.values, strict=True)
        with np.errstate(all="ignore"):
            jacobian = sum(
                support.compute_log_jacobian(support.unconstrain_values(x)) for support, x in pairs
            )
            return np.where(np.isfinite(jacobian), self.lattice.log_values - jacobian, -np.inf)


def integrate_on_grid(
    log_joint: Callable[..., Array],
    starts: Sequence[Sequence[float]],
    width: int = 1,
    **supports: Support,
) -> GridPosterior:
    """Return the posterior of a log density with named parameters.

    Args:
        log_joint: Takes a column of values of each, by name.
        starts: Initial points of the search, shape (n, d).
        width: About how many elements one point takes, such as the rows of data.
        **supports: Of each parameter.
    """

    def evaluate_batch(points: Array) -> Array:
        return log_joint(**dict(zip(supports, points.T[:, :, None], strict=True))).reshape(-1)

    return integrate_density(
        lambda points: apply_in_batches(evaluate_batch, points, width),
        supports,
        np.array(starts, float),
    )


def integrate_density(
    log_density: LogDensity,
    supports: Mapping[str, Support],
    starts: Array | None = None,
    validation_points: Array | None = None,
    max_cells: int = MAX_CELLS,
) -> GridPosterior:
    """Return the posterior, on a grid that a scan of the supports has audited.

    Args:
        log_density: Maps points of shape (n, d) to log densities of shape (n,).
        supports: By name, the discrete ones first.
        starts: Initial points of the search; by default around the middle of the supports.
        validation_points: Where the density is known to matter, such as prior draws.
        max_cells: The limit on the grid's size.

    Raises:
        IntegrationError: The density is improper or too multimodal, or the grid does not converge.
    """
    names, integrand = list(supports), Integrand(log_density, list(supports.values()), max_cells)
    middles = (
        np.array([s.lower, s.upper] if s.discrete else [-2.0, 0, 2]) for s in supports.values()
    )
    unconstrained = (
        build_cartesian_product(*middles)
        if starts is None
        else integrand.unconstrain_values(starts)
    )
    if not (modes := locate_mass(integrand, unconstrained)):
        raise IntegrationError(
            FailureCause.ZERO_DENSITY, "no point with a finite density was found"
        )
    if len(modes) > MAX_MODES and not integrand.discrete:
        raise IntegrationError(
            FailureCause.TOO_MANY_MODES,
            f"the density has over {MAX_MODES} modes, so the global mode may be missing",
        )
    with np.errstate(over="ignore", invalid="ignore"):
        lattice, modes, uncovered = _fit_audited_lattice(integrand, modes, validation_points)
        sheared = np.count_nonzero(lattice.shear, axis=1) > 1
        views = [
            _fit_reordered_lattice(k, integrand, modes) if sheared[k] else (lattice, k)
            for k in range(len(names))
        ]
    marginals = [compute_axis_marginal(*view) for view in views]
    errors = np.max([view.errors for view, _ in views], axis=(0, 1))
    mismatch = np.ptp([view.log_normaliser for view, _ in views])
    cdf_error = float(max(errors[1] / 3, errors[2], mismatch))

    def sample(count: int, rng: np.random.Generator) -> Columns:
        return dict(zip(names, lattice.sample(count, rng).T, strict=True))

    posterior = GridPosterior(
        marginals=dict(zip(names, marginals, strict=True)),
        sample=sample,
        log_density=lambda at: log_density(np.column_stack([at[n] for n in names]).astype(float)),
        method="grid",
        log_evidence=lattice.log_normaliser,
        evidence_error=cdf_error,
        cdf_error=cdf_error,
        moment_error=float(errors[0]),
        lattice=lattice,
    )
    _require_convergence(posterior, integrand.constrain_values(uncovered))
    return posterior


def _require_convergence(posterior: GridPosterior, uncovered_points: Array) -> None:
    if len(uncovered_points):
        pairs = zip(posterior.free, uncovered_points[0], strict=True)
        location = ", ".join(f"{name} = {x:.4g}" for name, x in pairs)
        details = f"the grid cannot represent the density near {location}"
        raise IntegrationError(FailureCause.NOT_CONVERGED, details, posterior)
    if posterior.moment_error > MAX_MOMENT_ERROR or not posterior.cdf_error < MAX_CDF_ERROR:
        details = (
            f"the grid did not converge, with errors of {posterior.moment_error:.1g} sd in the "
            f"moments and {posterior.cdf_error:.1g} in the CDFs; the density may have a "
            "discontinuity or a thin curved ridge"
        )
        raise IntegrationError(FailureCause.NOT_CONVERGED, details, posterior)


def _fit_audited_lattice(
    integrand: Integrand, modes: list[Mode], validation_points: Array | None
) -> tuple[Lattice, list[Mode], Array]:
    """A lattice that is laid again if it missed any mass, its modes, and what it still misses."""
    lattice = _fit_checked_lattice(integrand, modes)
    test_points = generate_scan_points(lattice)
    if validation_points is not None:
        test_points = np.vstack([test_points, integrand.unconstrain_values(validation_points)])
    if len(uncovered := find_uncovered_points(lattice, test_points)):
        starts = np.vstack([[mode.position for mode in modes], uncovered[:MAX_MODES]])
        modes = locate_mass(integrand, starts)
        lattice = _fit_checked_lattice(integrand, modes, uncovered)
        uncovered = find_uncovered_points(lattice, test_points)
    return lattice, modes, uncovered


def _fit_checked_lattice(
    integrand: Integrand, modes: Sequence[Mode], cover: Array | None = None
) -> Lattice:
    improper = IntegrationError(
        FailureCause.IMPROPER, "the density does not decay, so the posterior may be improper"
    )
    bounded = [support != Support() for support in integrand.supports[integrand.discrete :]]
    if (np.linalg.norm(modes[0].covariance_factor, axis=1)[bounded] < MIN_MODE_SCALE).any():
        raise IntegrationError(
            FailureCause.PRECISION,
            "the prior's range is too wide for floating point to place the mass",
        )
    if has_nondecaying_tail(integrand, modes[0]):
        raise improper
    first, last = np.transpose([support.resolvable_range for support in integrand.supports])
    if (np.minimum(modes[0].position - first, last - modes[0].position) < 10).any():
        raise IntegrationError(
            FailureCause.PRECISION,
            "the mass lies closer to a bound than floating point can resolve",
        )
    cover = np.empty(0) if cover is None else cover
    lattice = fit_lattice(integrand, modes, _fit_shear(integrand.discrete, modes), cover)
    if not (np.isfinite(lattice.log_normaliser) and lattice.converged[0, 0]):
        raise improper
    return lattice


def _fit_shear(discrete_count: int, modes: Sequence[Mode]) -> Array:
    """Regress each parameter on those before it, where that makes the modes much rounder."""
    covariances = np.array([mode.covariance_factor @ mode.covariance_factor.T for mode in modes])
    shear = np.eye(len(modes[0].position))
    if covariances.shape[1] < 2:
        return shear
    upper = np.linalg.qr(modes[0].covariance_factor.T, mode="r")
    candidate = upper.T / np.diag(upper)
    inverse = np.linalg.inv(candidate)
    before = np.log(np.diagonal(covariances, axis1=1, axis2=2)).sum(axis=1)
    after = np.log([((inverse @ mode.covariance_factor) ** 2).sum(axis=1) for mode in modes]).sum(
        axis=1
    )
    if np.mean(before - after) > 1.5:
        shear[discrete_count:, discrete_count:] = candidate
    return shear


def _fit_reordered_lattice(
    axis: int, integrand: Integrand, modes: Sequence[Mode]
) -> tuple[Lattice, int]:
    """A second lattice, in which the parameter is the first continuous one and so not sheared."""
    discrete_count, order = integrand.discrete, np.arange(len(integrand.supports))
    order[[discrete_count, axis]] = axis, discrete_count
    swapped = Integrand(
        lambda points: integrand.log_density(points[:, order]),
        [integrand.supports[k] for k in order.tolist()],
        integrand.max_cells,
    )
    moved = [
        Mode(
            p.position[order],
            p.covariance_factor[order[discrete_count:] - discrete_count],
            p.log_density,
        )
        for p in modes
    ]
    return _fit_checked_lattice(swapped, moved), discrete_count
