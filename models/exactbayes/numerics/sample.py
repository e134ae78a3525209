"""Values with frequencies, whose statistics equal those of the expanded rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from exactbayes.common.arrays import Array


@dataclass(frozen=True)
class Sample:
    """Distinct values in increasing order, and how often each occurs."""

    values: Array
    frequencies: Array

    @staticmethod
    def from_rows(values: Array, frequencies: Array | None = None) -> "Sample":
        """Return the distinct values and their frequencies.

        Args:
            values: Shape (n,).
            frequencies: How many rows each value stands for; None for one each.
        """
        distinct, index = np.unique(values, return_inverse=True)
        return Sample(distinct, np.bincount(index, frequencies).astype(float))

    @cached_property
    def size(self) -> int:
        """The number of expanded rows."""
        return round(float(self.frequencies.sum()))

    @cached_property
    def mean(self) -> float:
        """Of the expanded rows."""
        return float(self.frequencies @ self.values / self.size)

    @cached_property
    def sd(self) -> float:
        """With the divisor `size`."""
        return float(np.sqrt(self.frequencies @ (self.values - self.mean) ** 2 / self.size))

    def get_order_statistics(self, ranks: ArrayLike) -> Array:
        """Return the expanded rows at these ranks, which start at 0.

        Args:
            ranks: Of any shape.
        """
        return np.asarray(
            self.values[np.searchsorted(self.frequencies.cumsum(), np.asarray(ranks), "right")]
        )

    def compute_quantiles(self, probabilities: ArrayLike) -> Array:
        """Return what `np.quantile` gives for the expanded rows.

        Args:
            probabilities: Of any shape.
        """
        ranks = np.asarray(probabilities) * (self.size - 1)
        lower, upper = (self.get_order_statistics(x) for x in (np.floor(ranks), np.ceil(ranks)))
        return np.asarray(lower + (ranks % 1) * (upper - lower))

    def thin(self, max_size: int = 20_000) -> Array:
        """Return the expanded rows in order, or at most `max_size` evenly spaced ones.

        Args:
            max_size: The largest number of rows.
        """
        return self.get_order_statistics(
            np.linspace(0, self.size - 1, min(self.size, max_size)).round()
        )


def expand_rows(values: Array, frequencies: Array | None) -> Array:
    """Return each row as often as its frequency says, for a model with every observation.

    Args:
        values: Shape (n,).
        frequencies: How many rows each value stands for; None for one each.
    """
    return values if frequencies is None else np.repeat(values, frequencies.astype(int), axis=0)
