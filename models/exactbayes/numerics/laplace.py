"""The conditional Laplace approximation: a Gaussian at the mode of the free coordinates.

Method: Newton's method finds the mode, and the Hessian there gives the covariance (Tierney and
Kadane 1986). Three solvers return the same `LaplaceFit`: `newton.py` (dense, from values alone),
`block_newton.py` (block-diagonal, for many small groups) and `sparse_newton.py` (sparse, from
gradients).

It has no error estimate, and assumes one mode. It only ever serves as a proposal or a change of
coordinates, whose error the importance weights correct.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from exactbayes.common.arrays import Array


class CovarianceFactor(Protocol):
    """A batch of matrices F, each with F F' as the covariance of one approximation."""

    @property
    def log_determinants(self) -> Array:
        """The log of |det F|, with the shape of the batch."""

    def multiply(self, scores: Array) -> Array:
        """Return F z.

        Args:
            scores: Standard scores z, shape (..., *batch, d).
        """

    def solve(self, offsets: Array) -> Array:
        """Return the standard scores of offsets from the mode.

        Args:
            offsets: Shape (..., *batch, d).
        """


@dataclass(frozen=True)
class DenseFactor:
    """Covariance factors as explicit matrices.

    Attributes:
        matrices: Shape (*batch, d, d).
    """

    matrices: Array

    @property
    def log_determinants(self) -> Array:
        """The log of |det F|, with the shape of the batch."""
        return np.asarray(np.linalg.slogdet(self.matrices)[1])

    def multiply(self, scores: Array) -> Array:
        """Return F z.

        Args:
            scores: Standard scores z, shape (..., *batch, d).
        """
        return np.asarray(np.einsum("...ij,...j->...i", self.matrices, scores))

    def solve(self, offsets: Array) -> Array:
        """Return the standard scores of offsets from the mode.

        Args:
            offsets: Shape (..., *batch, d).
        """
        return np.asarray(np.linalg.solve(self.matrices, offsets[..., None])[..., 0])


@dataclass(frozen=True)
class LaplaceFit[F: CovarianceFactor]:
    """A batch of Gaussian approximations.

    Attributes:
        modes: The free coordinates at each mode, shape (*batch, d).
        log_densities: The log density at each mode, with the shape of the batch.
        factor: The covariance factors.
    """

    modes: Array
    log_densities: Array
    factor: F

    @property
    def log_masses(self) -> Array:
        """Laplace's approximation of each log integral; minus infinity where the fit failed."""
        constant = self.modes.shape[-1] / 2 * np.log(2 * np.pi)
        log_masses = self.log_densities + self.factor.log_determinants + constant
        return np.where(np.isfinite(log_masses), log_masses, -np.inf)

    def transform(self, scores: Array) -> Array:
        """Return the free coordinates that have these standard scores.

        Args:
            scores: Shape (..., *batch, d).
        """
        return np.asarray(self.modes + self.factor.multiply(scores))
