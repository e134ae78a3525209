"""The data of a linear model, and their least-squares fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_count

BLOCK_ROWS = 4096  # in one QR decomposition


@dataclass(frozen=True)
class Design:
    """The first column of `x` is the intercept's."""

    names: list[str]
    x: Array
    y: Array
    response: str
    source: str
    notes: tuple[str, ...] = ()
    frequencies: Array | None = None
    """How many rows each row stands for; None if it is one."""
    time_order: Array | None = None
    """The indices of the rows in order of time; None if they have no such order."""
    terms: dict[str, list[int]] = field(default_factory=dict)
    """The columns of each predictor, where one has several, as a factor does."""
    effects: dict[str, str] = field(default_factory=dict)
    """By column: what its coefficient is the effect of, where that is not "each unit"."""

    @cached_property
    def weights(self) -> Array:
        """The frequency of each row."""
        return np.ones(len(self.y)) if self.frequencies is None else self.frequencies

    @cached_property
    def row_count(self) -> int:
        """The number of expanded rows."""
        return round(float(self.weights.sum()))

    @cached_property
    def predictors(self) -> dict[str, list[int]]:
        """The columns of each predictor."""
        return self.terms or {name: [k] for k, name in enumerate(self.names) if k}

    @cached_property
    def column_terms(self) -> Array:
        """The index of the predictor of each column but the intercept's."""
        terms = {k: term for term, ks in enumerate(self.predictors.values()) for k in ks}
        return np.array([terms[k] for k in range(1, len(self.names))])

    @cached_property
    def column_means(self) -> Array:
        """Over the expanded rows."""
        return np.asarray(self.weights @ self.x / self.row_count)

    @cached_property
    def response_mean(self) -> float:
        """Over the expanded rows."""
        return float(self.weights @ self.y / self.row_count)

    @cached_property
    def response_sd(self) -> float:
        """Over the expanded rows."""
        return float(np.sqrt(self.weights @ (self.y - self.response_mean) ** 2 / self.row_count))

    @cached_property
    def factor(self) -> Array:
        """R of the QR decomposition of x and y together: all that the likelihood needs."""
        blocks = [
            np.column_stack([self.x[rows], self.y[rows]]) * np.sqrt(self.weights[rows, None])
            for rows in (np.s_[k : k + BLOCK_ROWS] for k in range(0, len(self.y), BLOCK_ROWS))
        ]
        # Zeros keep it square where a few rows stand for many.
        padding = np.zeros((len(self.names) + 1,) * 2)
        factors = [np.linalg.qr(block, mode="r") for block in blocks]
        return np.linalg.qr(np.vstack([*factors, padding]), mode="r")

    @property
    def cholesky_factor(self) -> Array:
        """The upper triangular R with R'R = X'WX."""
        return self.factor[:-1, :-1]

    @cached_property
    def estimate(self) -> Array:
        """By least squares."""
        return np.linalg.solve(self.cholesky_factor, self.factor[:-1, -1])

    @property
    def squares(self) -> float:
        """The residual sum of squares."""
        return float(self.factor[-1, -1] ** 2)

    @property
    def degrees_of_freedom(self) -> int:
        """Of the residuals."""
        return self.row_count - len(self.names)

    @cached_property
    def residuals(self) -> Array:
        """In units of their sd."""
        return np.asarray(
            (self.y - self.x @ self.estimate) / np.sqrt(self.squares / self.degrees_of_freedom)
        )

    @cached_property
    def orthonormal_columns(self) -> Array:
        """`x` times the inverse of `cholesky_factor`: orthonormal columns under the weights."""
        return np.asarray(self.x @ np.linalg.inv(self.cholesky_factor))

    @cached_property
    def leverages(self) -> Array:
        """The diagonal of the hat matrix."""
        return np.asarray(np.einsum("nk,nk->n", *[self.orthonormal_columns] * 2))

    def expand(self) -> "Design":
        """Return the design with a row for each row that a frequency stands for."""
        if self.frequencies is None:
            return self
        rows = np.repeat(np.arange(len(self.y)), self.frequencies.astype(int))
        return replace(self, x=self.x[rows], y=self.y[rows], frequencies=None)

    def add_column(self, predictor: str, name: str, values: Array) -> "Design":
        """Return the design with one more column, which belongs to `predictor`.

        Args:
            predictor: An existing or a new one.
            name: Of the column.
            values: Shape (n,).
        """
        terms = self.predictors | {predictor: [*self.predictors[predictor], len(self.names)]}
        x = np.column_stack([self.x, values])
        return replace(self, names=[*self.names, name], x=x, terms=terms)

    def validate_rank(self) -> "Design":
        """Return the design itself.

        Raises:
            InputError: It has too few rows, or collinear columns.
        """
        if self.degrees_of_freedom < 1:
            raise InputError(
                f"this takes more than {format_count(len(self.names), 'row')}, and there are "
                f"{self.row_count}"
            )
        columns = np.column_stack([self.x[:, 1:], self.y])
        left = np.abs(np.diag(self.factor)[1:]) / np.sqrt(self.row_count)
        for name, x, rest in zip([*self.names[1:], self.response], columns.T, left, strict=True):
            if not np.ptp(x):
                raise InputError(f"{name!r} has the same value in every row")
            if rest < 1e-7 * x.std() + 1e-13 * np.abs(x).max():
                raise InputError(
                    f"{name!r} is an exact combination of the columns before it; leave one out"
                )
        return self
