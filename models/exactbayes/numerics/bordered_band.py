"""A batch of Cholesky factorisations of bordered band matrices, by LAPACK.

A precision [[A, C], [C', D]] is G G' with G = [[L, 0], [W', M]], where A = L L', W is the solution
of L W = C, and M M' = D - W' W. The covariance factor is the inverse of G'. The bands of a batch
are stored end to end, so that one LAPACK call solves with them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from exactbayes.common.arrays import Array

# Multiples of the diagonal, added in turn until a matrix is positive definite (Marquardt 1963).
DAMPINGS = 0.0, *np.geomspace(1e-8, 1e6, 15).tolist()


@dataclass(frozen=True)
class BorderedBandFactor:
    """The factors of n precisions, each with b coordinates in the band and m in the border.

    Attributes:
        bands: L in LAPACK's lower band storage, transposed: shape (n, b, bandwidth + 1).
        couplings: W', shape (n, m, b).
        inverses: The inverse of M, shape (n, m, m).
    """

    bands: Array
    couplings: Array
    inverses: Array

    @staticmethod
    def from_precisions(bands: Array, borders: Array) -> tuple["BorderedBandFactor", Array]:
        """Factorise, with damping where a matrix is not positive definite.

        Args:
            bands: A, stored as the attribute is.
            borders: The rows [C', D], shape (n, m, b + m).

        Returns:
            The factors, and the damping that each took; infinite if none was enough.
        """
        count, size, border_size = len(bands), bands.shape[1], borders.shape[1]
        factor = BorderedBandFactor(
            np.ones_like(bands),
            np.zeros((count, border_size, size)),
            np.tile(np.eye(border_size), (count, 1, 1)),
        )
        dampings = np.full(count, np.inf)
        for row in range(count):
            for damping in DAMPINGS:
                if parts := _factorise(bands[row], borders[row], damping):
                    factor.bands[row], factor.couplings[row], factor.inverses[row] = parts
                    dampings[row] = damping
                    break
        return factor, dampings

    @property
    def log_determinants(self) -> Array:
        """Of the covariance factors, shape (n,)."""
        border = np.log(np.diagonal(self.inverses, 0, 1, 2)).sum(axis=1)
        return np.asarray(border - np.log(self.bands[..., 0]).sum(axis=1))

    def select_rows(self, rows: Array) -> "BorderedBandFactor":
        """Return a copy with some members of the batch.

        Args:
            rows: Their indices.
        """
        return BorderedBandFactor(self.bands[rows], self.couplings[rows], self.inverses[rows])

    def assign_rows(self, rows: Array, other: "BorderedBandFactor") -> None:
        """Overwrite some members of the batch.

        Args:
            rows: Their indices.
            other: The new factors, one for each index.
        """
        self.bands[rows], self.couplings[rows] = other.bands, other.couplings
        self.inverses[rows] = other.inverses

    def multiply(self, scores: Array) -> Array:
        """Return the offsets from the mode that have these standard scores.

        Args:
            scores: Shape (k, n, b + m).
        """
        band, border = np.split(scores, [self.bands.shape[1]], axis=-1)
        if not border.size:
            return self._solve_bands(band, "T")
        border = _multiply_rows(border, self.inverses)
        return np.concatenate(
            [self._solve_bands(band - _multiply_rows(border, self.couplings), "T"), border], axis=-1
        )

    def whiten_gradients(self, gradients: Array) -> Array:
        """Return gradients with respect to the standard scores.

        Args:
            gradients: With respect to the coordinates, shape (k, n, b + m).
        """
        band, border = np.split(gradients, [self.bands.shape[1]], axis=-1)
        band = self._solve_bands(band, "N")
        if not border.size:
            return band
        border = border - _multiply_rows(band, self.couplings.swapaxes(1, 2))
        return np.concatenate([band, _multiply_rows(border, self.inverses.swapaxes(1, 2))], axis=-1)

    def solve(self, offsets: Array) -> Array:
        """Return the standard scores of offsets from the mode.

        Args:
            offsets: Shape (k, n, b + m).
        """
        size = self.bands.shape[1]
        band, border = np.split(offsets, [size], axis=-1)
        scores = _multiply_rows(border, self.couplings)
        for lag in range(self.bands.shape[2] if size else 0):
            scores[..., : size - lag] += self.bands[:, : size - lag, lag] * band[..., lag:]
        border = np.linalg.solve(self.inverses.swapaxes(1, 2), border[..., None])[..., 0]
        return np.concatenate([scores, border], axis=-1)

    def _solve_bands(self, vectors: Array, transpose: str) -> Array:
        if self.bands.shape[2] == 1:
            return np.asarray(vectors / self.bands[..., 0])
        stacked = self.bands.reshape(-1, self.bands.shape[2]).T
        solutions = lapack.dtbtrs(
            stacked, vectors.reshape(len(vectors), -1).T, uplo="L", trans=transpose
        )[0]
        return np.asarray(solutions.T.reshape(vectors.shape))


def _multiply_rows(vectors: Array, matrices: Array) -> Array:
    """Multiply row vectors of shape (k, n, p) by matrices of shape (n, p, q)."""
    return np.asarray((vectors.swapaxes(0, 1) @ matrices).swapaxes(0, 1))


def _factorise(band: Array, border: Array, damping: float) -> tuple[Array, Array, Array] | None:
    coupling, corner = np.split(border, [len(band)], axis=1)
    if damping:
        band, corner = band.copy(), corner + damping * np.diag(np.abs(corner.diagonal()) + 1e-8)
        band[:, 0] += damping * (np.abs(band[:, 0]) + 1e-8)
    if len(band):
        lower, status = lapack.dpbtrf(band.T, lower=1)
        if status:
            return None
        band = lower.T
        if len(border):
            coupling = (
                coupling / lower[0]
                if len(lower) == 1
                else lapack.dtbtrs(lower, coupling.T, uplo="L")[0].T
            )
            corner = corner - coupling @ coupling.T
    if len(border):
        corner, status = lapack.dpotrf(corner, lower=1)
        if status:
            return None
        corner = lapack.dtrtri(corner, lower=1)[0]
    return band, coupling, corner
