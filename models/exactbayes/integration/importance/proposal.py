"""A mixture of Student-t distributions, fitted to weighted points.

Method: weighted EM with fixed degrees of freedom (Peel and McLachlan 2000; Cappé et al. 2008). It
is only a proposal, so it has no error of its own: a poor fit lowers the ESS.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from exactbayes.common.arrays import Array, normalise_log_weights

DEGREES_OF_FREEDOM = 3.0, 6.0, 12.0, 30.0, 200.0
SCALE_FACTORS = 0.9, 1.0, 1.07, 1.2


@dataclass(frozen=True)
class Proposal:
    """Each component is `centre + basis @ t`."""

    weights: Array
    locations: Array
    covariance_factors: Array
    degrees_of_freedom: Array

    @staticmethod
    def from_components(
        fractions: Array, locations: Array, covariance_factors: Array, degrees_of_freedom: float
    ) -> "Proposal":
        """Return a mixture of k components.

        Args:
            fractions: Their weights, on any scale.
            locations: Shape (k, d).
            covariance_factors: Shape (k, d, d).
            degrees_of_freedom: Of each component.
        """
        return Proposal(
            fractions / fractions.sum(),
            locations,
            covariance_factors,
            np.full(len(fractions), degrees_of_freedom),
        )

    @staticmethod
    def from_student_t(
        location: Array, covariance_factor: Array, degrees_of_freedom: float
    ) -> "Proposal":
        """Return a single component.

        Args:
            location: Shape (d,).
            covariance_factor: Shape (d, d).
            degrees_of_freedom: Of each component.
        """
        return Proposal.from_components(
            np.ones(1), location[None], covariance_factor[None], degrees_of_freedom
        )

    @staticmethod
    def from_quantiles(points: Array, min_scale: float = 0.3) -> "Proposal":
        """Return a heavy-tailed component, fitted by quantiles since the points may lack moments.

        Args:
            points: Shape (n, d).
            min_scale: The least scale.
        """
        lower, middle, upper = np.quantile(points, [0.16, 0.5, 0.84], axis=0)
        return Proposal.from_student_t(
            middle, np.diag(np.maximum((upper - lower) / 2, min_scale)), 3
        )

    def mix_with(self, other: "Proposal", fraction: float) -> "Proposal":
        """Return the mixture of both.

        Args:
            other: Another proposal.
            fraction: Its weight.
        """
        pairs = zip(self.arrays[1:], other.arrays[1:], strict=True)
        return Proposal(
            np.append((1 - fraction) * self.weights, fraction * other.weights),
            *map(np.concatenate, pairs),
        )

    def place_components(self, points: Array) -> "Proposal":
        """Return a component at each point, like a smaller copy of the largest one.

        Args:
            points: Shape (n, d).
        """
        covariance_factors = np.tile(
            0.7 * self.covariance_factors[self.weights.argmax()], (len(points), 1, 1)
        )
        return Proposal.from_components(np.ones(len(points)), points, covariance_factors, 4)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """The fields, in order."""
        return self.weights, self.locations, self.covariance_factors, self.degrees_of_freedom

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return int(self.locations.shape[1])

    def draw(self, uniforms: Array) -> Array:
        """Return points, shape (n, d).

        Args:
            uniforms: Shape (n, d + 2).
        """
        uniforms = uniforms.clip(1e-12, 1 - 1e-12)
        chosen = np.searchsorted(self.weights.cumsum()[:-1], uniforms[:, 0])
        scores = special.ndtri(uniforms[:, 1:])
        points = np.empty((len(uniforms), self.size))
        for k, (location, covariance_factor, nu) in enumerate(zip(*self.arrays[1:], strict=True)):
            whitened = scores[chosen == k]
            scale_factors = np.exp(_tabulate_log_radii(nu)(whitened[:, :1]))
            points[chosen == k] = location + (scale_factors * whitened[:, 1:]) @ covariance_factor.T
        return points

    def align_axes(self) -> "Proposal":
        """Return it with each coordinate as close as can be to one of the uniform numbers.

        Sobol points are most even along their own axes, so that is where marginals err least.
        """
        spreads = np.linalg.norm(self.covariance_factors, axis=2, keepdims=True)
        left, _, right = np.linalg.svd(self.covariance_factors / spreads)
        return replace(
            self, covariance_factors=self.covariance_factors @ (left @ right).swapaxes(1, 2)
        )

    def log_density(self, points: Array) -> Array:
        """Return the log density at each point.

        Args:
            points: Shape (n, d).
        """
        return compute_log_row_sums(self._compute_log_terms(self._compute_distances(points)))

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.covariance_factors)

    def _compute_distances(self, points: Array) -> Array:
        """Squared, and indexed by component and point."""
        whitened = (
            (points - c) @ inverse.T
            for c, inverse in zip(self.locations, self._inverses, strict=True)
        )
        return np.array([np.einsum("nd,nd->n", z, z) for z in whitened])

    def _compute_log_terms(self, distances: Array) -> Array:
        nu, d = self.degrees_of_freedom[:, None], self.size
        volumes = np.linalg.slogdet(self.covariance_factors)[1][:, None] + d / 2 * np.log(
            nu * np.pi
        )
        constants = (
            np.log(self.weights[:, None])
            + special.gammaln((nu + d) / 2)
            - special.gammaln(nu / 2)
            - volumes
        )
        return np.asarray(constants - (nu + d) / 2 * np.log1p(distances / nu))

    def split(self, max_count: int, rng: np.random.Generator) -> "Proposal":
        """Return it with each of the heaviest components as a narrow and a wide one.

        Args:
            max_count: The largest number of components afterwards.
            rng: The random generator.
        """
        largest = np.argsort(-self.weights)[: max(0, max_count - len(self.weights))]
        directions = rng.normal(size=(len(largest), self.size, 1))
        offsets = (
            0.6
            * (
                self.covariance_factors[largest]
                @ (directions / np.linalg.norm(directions, axis=1, keepdims=True))
            )[..., 0]
        )
        rows = np.append(np.arange(len(self.weights)), largest)
        fractions, locations, covariance_factors, degrees_of_freedom = (
            x[rows] for x in self.arrays
        )
        for half, sign in (largest, -1), (np.s_[len(self.weights) :], 1):
            fractions[half] /= 2
            locations[half] += sign * offsets
            covariance_factors[half] *= 1 + sign * 0.15 / np.sqrt(self.size)
        return Proposal(fractions, locations, covariance_factors, degrees_of_freedom)

    def fit_weighted_points(self, points: Array, weights: Array, steps: int) -> "Proposal":
        """Return the fit by weighted EM. A component with few points stays near its shape.

        Args:
            points: Shape (n, d).
            weights: Of the points, which sum to 1.
            steps: The number of iterations.
        """
        proposal, effective = self, 1 / (weights @ weights)
        is_used = weights > 0.02 / len(weights)
        points, weights = points[is_used], weights[is_used]
        for _ in range(steps):
            distances = proposal._compute_distances(points)
            terms, nu = proposal._compute_log_terms(distances), proposal.degrees_of_freedom[:, None]
            responsibilities = weights * np.exp(terms - compute_log_row_sums(terms))
            scaled_weights, fractions = (
                responsibilities * (nu + self.size) / (nu + distances),
                responsibilities.sum(axis=1),
            )
            selected = np.flatnonzero(fractions > 1e-5)
            locations, covariance_factors = [], []
            for k in selected:
                whitened = (points - proposal.locations[k]) @ proposal._inverses[k].T
                shrinkage = fractions[k] * effective / (fractions[k] * effective + self.size + 2)
                shift = shrinkage * scaled_weights[k] @ whitened / scaled_weights[k].sum()
                scatter = (
                    ((whitened - shift).T * scaled_weights[k]) @ (whitened - shift) / fractions[k]
                )
                cholesky_factor = np.linalg.cholesky(
                    shrinkage * scatter
                    + (1 - shrinkage + 1e-9 * np.trace(scatter)) * np.eye(self.size)
                )
                locations.append(proposal.locations[k] + proposal.covariance_factors[k] @ shift)
                covariance_factors.append(proposal.covariance_factors[k] @ cholesky_factor)
            # A light mode keeps enough of the points for its mass to be measured.
            floored = np.maximum(fractions[selected], 0.005)
            proposal = Proposal(
                floored / floored.sum(),
                np.array(locations),
                np.array(covariance_factors),
                proposal.degrees_of_freedom[selected],
            )
        return proposal

    def optimise_tails(self, points: Array, weights: Array, log_targets: Array) -> "Proposal":
        """Return it with the degrees of freedom and scale under which the weights would vary least.

        Args:
            points: Shape (n, d).
            weights: Of the points, which sum to 1.
            log_targets: The target's log density at the points.
        """
        distances, known = self._compute_distances(points), np.log(weights + 1e-300) + log_targets

        def evaluate_variant(nu: float, scale_factor: float) -> tuple[float, Proposal]:
            scale_factor **= min(1, 3 / np.sqrt(self.size))
            other = replace(
                self,
                covariance_factors=self.covariance_factors * scale_factor,
                degrees_of_freedom=np.full(len(self.weights), nu),
            )
            return normalise_log_weights(
                known - compute_log_row_sums(other._compute_log_terms(distances / scale_factor**2))
            )[1], other

        return min(
            (evaluate_variant(nu, s) for nu in DEGREES_OF_FREEDOM for s in SCALE_FACTORS),
            key=lambda v: v[0],
        )[1]


def temper_weights(log_weights: Array, requested: float) -> tuple[Array, float]:
    """Return the weights raised to the power that gives enough ESS, and that power.

    Args:
        log_weights: Of the points, shape (n,).
        requested: The ESS.
    """
    # A few vast weights would drag the fit about, so the largest are levelled first.
    ceiling = np.quantile(log_weights, 1 - 0.2 / np.sqrt(len(log_weights)))
    levelled, power = np.minimum(log_weights, ceiling), 1.0
    while True:
        weights = normalise_log_weights(power * levelled)[0]
        if 1 / (weights @ weights) >= requested or power <= 1e-12:
            return weights, power
        power *= 0.7


def compute_weighted_moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """Return the mean, and the Cholesky factor of the covariance.

    Args:
        points: Shape (n, d).
        weights: Of the points, which sum to 1.
    """
    mean = weights @ points
    covariance = ((points - mean).T * weights) @ (points - mean)
    return mean, np.linalg.cholesky(covariance + 1e-12 * np.diag(covariance.diagonal()))


@cache
def _tabulate_log_radii(degrees_of_freedom: float) -> CubicSpline:
    """The factor from normal to Student-t points, by its normal score. A table saves much time."""
    scores, half = np.linspace(-7.1, 7.1, 256), degrees_of_freedom / 2
    lower = special.gammaincinv(half, special.ndtr(scores))
    upper = special.gammainccinv(half, special.ndtr(-scores))
    return CubicSpline(scores, np.log(half / np.where(scores < 0, lower, upper)) / 2)


def compute_log_row_sums(terms: Array) -> Array:
    """Return `logsumexp` over the first axis, several times as fast.

    Args:
        terms: Shape (k, n).
    """
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))
