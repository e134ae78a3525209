"""Linear models with other errors, which give the answer where independent normal ones do not."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.exact.distributions import StudentT
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.families.design import Design

CORRELATION_NODES = 120
NEGLIGIBLE_LOG_DENSITY = 20.0  # below the mode
ROBUST_DEGREES_OF_FREEDOM = 4.0
MAX_ITERATIONS = 200


@dataclass(frozen=True)
class AutoregressiveFit:
    """A regression with stationary AR(1) errors, with flat priors on rho, beta and log sigma.

    Given rho, the transformation of Prais and Winsten (1954) makes the errors independent, and each
    coefficient is Student's t. These are mixed over a grid of rho.
    """

    design: Design

    @cached_property
    def _cross_products(self) -> Array:
        """Those of the transformed basis and residuals are a quadratic in rho."""
        design = self.design
        z = np.column_stack([design.orthonormal_columns, design.residuals])[design.time_order]
        lagged = z[1:].T @ z[:-1]
        return np.array([z.T @ z, -lagged - lagged.T, z[1:-1].T @ z[1:-1]])

    def _factorise(self, correlations: Array) -> tuple[Array, Array]:
        """Return the Cholesky factors of the cross products, and the log density of each rho."""
        powers = correlations[:, None] ** np.arange(3)
        factors = np.linalg.cholesky(np.tensordot(powers, self._cross_products, 1))
        logs = np.log(np.diagonal(factors, 0, 1, 2))
        determinants = np.log1p(-(correlations**2)) / 2 - logs[:, :-1].sum(axis=1)
        return factors, determinants - self.design.degrees_of_freedom * logs[:, -1]

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array]:
        """Values of rho, their weights and their factors. The grid is even in arctanh(rho)."""
        lower, upper = -6.0, 8.0
        for _ in range(3):
            z = np.linspace(lower, upper, CORRELATION_NODES)
            factors, logs = self._factorise(np.tanh(z))
            logs -= 2 * np.log(np.cosh(z))
            first, last = np.flatnonzero(logs > logs.max() - NEGLIGIBLE_LOG_DENSITY)[[0, -1]]
            lower, upper = z[max(first - 1, 0)], z[min(last + 1, len(z) - 1)]
        return np.tanh(z), special.softmax(logs), factors

    @property
    def correlation(self) -> float:
        """The posterior median of rho."""
        correlations, weights, _ = self._nodes
        return float(np.interp(0.5, weights.cumsum() - weights / 2, correlations))

    @cached_property
    def coefficients(self) -> list[Marginal]:
        """Their marginals, mixed over the autocorrelation."""
        design, (_, weights, factors) = self.design, self._nodes
        unit = np.sqrt(design.squares / design.degrees_of_freedom)
        maps = np.linalg.inv(design.cholesky_factor) @ np.linalg.inv(factors[:, :-1, :-1]).swapaxes(
            1, 2
        )
        centres = design.estimate + unit * np.einsum("gij,gj->gi", maps, factors[:, -1, :-1])
        scales = (
            np.linalg.norm(maps, axis=2)
            * unit
            * factors[:, -1, -1:]
            / np.sqrt(design.degrees_of_freedom)
        )
        pairs = zip(centres.T, scales.T, strict=True)
        return [Mixture(weights, StudentT(design.degrees_of_freedom, *pair)) for pair in pairs]

    def whiten(self, columns: Array) -> Array:
        """Return the rows of `columns` in order of time, transformed at the median of rho.

        Args:
            columns: With a row for each row of the design.
        """
        z, rho = columns[self.design.time_order], self.correlation
        return np.concatenate([np.sqrt(1 - rho**2) * z[:1], z[1:] - rho * z[:-1]])

    @cached_property
    def whitened_design(self) -> Design:
        """The design whose errors are independent."""
        design = self.design
        return replace(design, x=self.whiten(design.x), y=self.whiten(design.y), time_order=None)


def fit_unequal_variances(design: Design) -> list[Marginal]:
    """Return the coefficients with the HC3 errors of MacKinnon and White (1985).

    Args:
        design: The predictors and the response.
    """
    errors = design.residuals * np.sqrt(design.squares / design.degrees_of_freedom)
    influences = design.orthonormal_columns @ np.linalg.inv(design.cholesky_factor).T
    squares = design.weights * (errors / np.maximum(1 - design.leverages, 1e-6)) ** 2
    # A row that decides a coefficient alone has no residual, and keeps the common variance.
    squares[design.leverages > 1 - 1e-6] = design.squares / design.degrees_of_freedom
    scales = np.sqrt(squares @ influences**2)
    return [
        StudentT(design.degrees_of_freedom, *pair)
        for pair in zip(design.estimate, scales, strict=True)
    ]


def fit_student_t_errors(design: Design) -> list[Marginal]:
    """Return the coefficients under Student-t errors, by EM, with their asymptotic errors.

    Args:
        design: The predictors and the response.
    """
    basis, residuals, nu = design.orthonormal_columns, design.residuals, ROBUST_DEGREES_OF_FREEDOM
    errors, variance = residuals, 1.0
    for _ in range(MAX_ITERATIONS):
        weights = design.weights * (nu + 1) / (nu + errors**2 / variance)
        shift = np.linalg.solve((basis.T * weights) @ basis, (basis.T * weights) @ residuals)
        errors, previous = residuals - basis @ shift, variance
        variance = (
            weights @ errors**2 / weights.sum() * design.row_count / design.degrees_of_freedom
        )
        if abs(variance / previous - 1) < 1e-9 or variance < 1e-20:
            break
    unit, inverse = (
        np.sqrt(design.squares / design.degrees_of_freedom),
        np.linalg.inv(design.cholesky_factor),
    )
    scales = unit * np.sqrt(variance * (nu + 3) / (nu + 1)) * np.linalg.norm(inverse, axis=1)
    centres = design.estimate + unit * inverse @ shift
    return [
        StudentT(design.degrees_of_freedom, *pair) for pair in zip(centres, scales, strict=True)
    ]
