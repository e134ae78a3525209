"""Where a grid puts its nodes along one axis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array


@dataclass(frozen=True)
class Warp:
    """A map of the line under which even steps crowd around the modes and stride over the tails."""

    locations: Array
    widths: Array

    @staticmethod
    def from_modes(locations: Array, widths: Array) -> "Warp":
        """Return the warp, without the modes that narrower neighbours already resolve.

        Args:
            locations: Of the modes.
            widths: Their scales.
        """
        selected: list[int] = []
        for mode in np.argsort(widths):
            crowding = 1 / np.hypot(locations[mode] - locations[selected], widths[selected])
            if crowding.sum() * widths[mode] < 0.6:
                selected.append(mode)
        return Warp(locations[selected], widths[selected])

    def _sum_terms(self, u: Array) -> Array:
        terms = np.arcsinh((u[..., None] - self.locations) / self.widths)
        return np.asarray(terms.sum(axis=-1))

    @cached_property
    def _core(self) -> float:
        return 3 + 2 * float(np.abs(self._sum_terms(self.locations)).max())

    def convert_to_steps(self, u: Array) -> Array:
        """Return the warped coordinate.

        Args:
            u: Values on the real line.
        """
        return np.asarray(self._core * np.arcsinh(self._sum_terms(u) / self._core))

    def compute_derivative(self, u: Array) -> Array:
        """Return the derivative of `convert_to_steps`.

        Args:
            u: Values on the real line.
        """
        inner = (1 / np.hypot(u[..., None] - self.locations, self.widths)).sum(axis=-1)
        return np.asarray(inner / np.hypot(1, self._sum_terms(u) / self._core))

    def convert_from_steps(self, t: Array) -> Array:
        """Return the values on the real line.

        Args:
            t: Warped coordinates.
        """
        target = self._core * np.sinh(t / self._core)
        alone = self.locations + self.widths * np.sinh(target / len(self.locations))[..., None]
        low, high = alone.min(axis=-1), alone.max(axis=-1)
        for _ in range(90 if len(self.locations) > 1 else 0):
            middle = (low + high) / 2
            short = self._sum_terms(middle) < target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(low)


@dataclass(frozen=True)
class Axis:
    """Nodes `first * step` to `last * step` under a warp; with no warp, whole numbers."""

    warp: Warp | None
    first: int
    last: int
    step: float = 1.0

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.last - self.first + 1

    @cached_property
    def nodes(self) -> Array:
        """Their values on the real line."""
        return self.locate_nodes(np.arange(self.size))

    @property
    def log_widths(self) -> Array:
        """The log quadrature weight of each node."""
        return (
            np.log(self.step / self.warp.compute_derivative(self.nodes))
            if self.warp
            else 0 * self.nodes
        )

    def locate_nodes(self, index: Array) -> Array:
        """Return values on the real line.

        Args:
            index: Fractional indices of nodes.
        """
        steps = (index + self.first) * self.step
        return self.warp.convert_from_steps(steps) if self.warp else steps

    def find_index(self, u: Array) -> Array:
        """Return the fractional index among the nodes.

        Args:
            u: Values on the real line.
        """
        return (self.warp.convert_to_steps(u) if self.warp else u) / self.step - self.first

    def halve_step(self) -> "Axis":
        """Return the axis with a further node between each two."""
        return Axis(self.warp, 2 * self.first, 2 * self.last, self.step / 2)

    def extend(self, at_ends: Array, step_limits: Array) -> "Axis":
        """Return the axis a fifth longer.

        Args:
            at_ends: Whether to extend the lower end, and the upper.
            step_limits: The range on the real line that it may not leave.
        """
        before, after = max(2, self.size // 5) * at_ends
        lowest, highest = self.find_index(step_limits) + self.first
        first = int(max(self.first - before, np.ceil(lowest)))
        last = int(min(self.last + after, np.floor(highest)))
        return Axis(self.warp, first, last, self.step)
