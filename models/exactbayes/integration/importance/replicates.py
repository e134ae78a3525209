"""Self-normalised importance sampling on independently scrambled Sobol sequences.

Estimator: each marginal CDF is the weighted empirical CDF of all points, and the normalising
constant is the mean weight.

Error: the replicates are independent, so their spread gives a standard error whatever the
correlation within one (Owen 2013, chapter 17). The stated error is a multiple of the largest
standard error of any CDF, plus the largest weight. It assumes that the weights have a finite
variance, which the defensive components and the audits serve.
"""

import math
import warnings
from collections import Counter

import numpy as np
from scipy import special
from scipy.stats import qmc

from exactbayes.common.arrays import Array, Columns, map_in_threads, normalise_log_weights
from exactbayes.common.labels import Label
from exactbayes.common.progress import update_step
from exactbayes.exact.empirical import PROBABILITY_STEP, tabulate_marginal
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior, resample_indices
from exactbayes.integration.importance.proposal import Proposal
from exactbayes.integration.importance.target import BASE_COST_BUDGET, ImportanceTarget

REPLICATE_COUNT = 16
ERROR_MULTIPLIER = 4.0  # standard errors in a stated error
# The largest of many estimated standard errors is itself 1.5 to 1.9 times too large.
FIELD_ERROR_MULTIPLIER = 3.2
MIN_FIELD_SIZE = 50  # elements of a variable, from which that applies
MIN_SINGLE_PRECISION_NAMES = 1_000  # from which values are stored as 32-bit offsets
MIN_BATCH_SIZE = 512  # points; progress is shown between batches
MAX_BATCH_VALUES = 8_000_000  # in one call of `evaluate`


class SobolReplicates:
    """Weighted points of one fixed proposal, which can be extended.

    Args:
        target: The density and its quantities.
        proposal: With its defensive components.
        rng: Scrambles the sequences.
    """

    def __init__(
        self, target: ImportanceTarget, proposal: Proposal, rng: np.random.Generator
    ) -> None:
        """Start with no points.

        Args:
            target: The density and its quantities.
            proposal: With its defensive components.
            rng: Scrambles the sequences.
        """
        self.target, self.proposal, self.rng = target, proposal.align_axes(), rng
        self._engines = [qmc.Sobol(target.size + 2, rng=rng) for _ in range(REPLICATE_COUNT)]
        self.points = np.empty((REPLICATE_COUNT, 0, target.size))
        self._log_weights = np.empty((REPLICATE_COUNT, 0, target.draws_per_point))
        self._blocks: list[Array] = []  # one for each extension, so that none is copied
        self._origins: Array | None = None
        self._dtype: type = np.float64

    def extend(self, length: int) -> None:
        """Draw and weight further points.

        Args:
            length: The number of points that each replicate then has; a power of 2.
        """
        target, count = self.target, length - self.points.shape[1]
        shape = REPLICATE_COUNT, count, target.draws_per_point
        points = self.proposal.draw(np.vstack([x.random(count) for x in self._engines]))
        log_weights = np.empty((len(points), shape[2]))
        block: Array | None = None
        batch_size = min(
            max(BASE_COST_BUDGET / 8 / target.cost, MIN_BATCH_SIZE),
            MAX_BATCH_VALUES / len(target.names) / shape[2],
        )
        for rows in np.array_split(
            np.arange(len(points)), math.ceil(len(points) / max(batch_size, 1))
        ):
            update_step(f"weighting point {rows[0]:,} of {len(points):,}")
            log_weights[rows], values = self._evaluate(points[rows])
            block = (
                np.empty((len(values), *log_weights.shape), self._dtype) if block is None else block
            )
            block[:, rows[0] : rows[-1] + 1] = values
        assert block is not None
        self._blocks.append(block.reshape(-1, *shape))
        self.points = np.hstack([self.points, points.reshape(*shape[:2], -1)])
        self._log_weights = np.hstack([self._log_weights, log_weights.reshape(shape)])
        self._draw_weights, log_sum = normalise_log_weights(self._log_weights)
        self.weights = self._draw_weights.sum(axis=2)
        self.log_normaliser = log_sum - np.log(self._log_weights.size)
        self.ess = float(1 / (self.weights**2).sum())

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        log_densities, values = self.target.evaluate(points, self.rng)
        log_weights = (
            log_densities.reshape(len(points), -1) - self.proposal.log_density(points)[:, None]
        )
        log_weights[np.isnan(log_weights)] = -np.inf
        log_weights[
            self.target.find_rounding_outliers(points, special.logsumexp(log_weights, 1))
        ] = -np.inf
        if self._origins is None:
            self._choose_precision(values[:, np.isfinite(log_weights).any(axis=1), 0])
        assert self._origins is not None
        return log_weights, values - self._origins[:, None, None] if self._origins.any() else values

    def _choose_precision(self, values: Array) -> None:
        """Rounding would move a point mass, so repeated values keep double precision."""
        is_large = len(values) >= MIN_SINGLE_PRECISION_NAMES and values.shape[1] > 1
        if is_large and np.diff(np.sort(values)).all():
            self._origins, self._dtype = np.median(values, axis=1), np.float32
        else:
            self._origins = np.zeros(len(values))

    def compute_uncovered_mass(self) -> float:
        """Return the mass where no point could have fallen, by the trace or the tempered search."""
        target, max_weight = self.target, self.weights.size / 4
        draws, values = (x[: len(target.posterior_draws)] for x in target.validation_points)
        log_weights = values - self.proposal.log_density(draws) - self.log_normaliser
        trace_fraction = np.sum(log_weights > np.log(max_weight)) / max(len(draws), 1)
        masses = target.find_uncovered_points(self.proposal, self.log_normaliser, max_weight)[1]
        return float(max(trace_fraction, min(1, masses.sum())))

    def compute_pareto_k(self) -> float:
        """Return the shape of a generalised Pareto fit to the largest weights."""
        from arviz_stats.base import array_stats

        # ArviZ takes log likelihoods, and warns of constant weights, whose k is NaN.
        with warnings.catch_warnings(action="ignore"):
            return float(array_stats.psislw(-np.log(self.weights[self.weights > 0]))[1])

    def _get_values(self, index: int, draws: Array) -> Array:
        assert self._origins is not None
        values = np.hstack([block[index] for block in self._blocks]).ravel()[draws]
        return np.asarray(self._origins[index] + values.astype(float))

    def resample(self, count: int, rng: np.random.Generator) -> Columns:
        """Return equally weighted draws. Those of one point are adjacent, so an ESS shows it.

        Args:
            count: The number of draws.
            rng: The random generator.
        """
        draws = resample_indices(self._draw_weights.ravel(), count, rng)
        keys = rng.random(self.weights.size)[draws // self.target.draws_per_point]
        draws = draws[np.lexsort([draws, keys])]
        return {name: self._get_values(k, draws) for k, name in enumerate(self.target.names)}

    def tabulate_posterior(self) -> ExactPosterior:
        """Return the posterior that the points so far give, with its stated error."""
        names, weights = self.target.names, self._draw_weights.ravel()
        rows = np.arange(len(weights))
        # A draw with no weight may have no values either, so it borrows another's.
        rows[weights == 0] = np.resize(np.flatnonzero(weights), np.sum(weights == 0))

        def tabulate(index: int) -> tuple[Marginal, float]:
            return tabulate_marginal(self._get_values(index, rows), weights, REPLICATE_COUNT)

        marginals, errors = zip(*map_in_threads(tabulate, range(len(names))), strict=True)
        variables = [Label.from_text(name).variable for name in names]
        sizes = Counter(variables)
        is_field = np.array([sizes[variable] >= MIN_FIELD_SIZE for variable in variables])
        error = np.max(np.where(is_field, FIELD_ERROR_MULTIPLIER, ERROR_MULTIPLIER) * errors)
        evidence_error = self.weights.sum(axis=1).std(ddof=1) * np.sqrt(REPLICATE_COUNT)
        # Large weights in one tail hardly lower the ESS, yet they upset the tests of the joint.
        low_effective_size = sorted(x.effective_size for x in marginals)[len(marginals) // 20]
        # The draws of an annealed particle share nothing but its weight.
        units = weights if self.target.method == "annealed" else self.weights.ravel()
        return ExactPosterior(
            marginals=dict(zip(names, marginals, strict=True)),
            sample=self.resample,
            method=self.target.method,
            log_evidence=self.log_normaliser,
            evidence_error=float(ERROR_MULTIPLIER * evidence_error),
            cdf_error=float(max(error + units.max(), 2 * PROBABILITY_STEP)),
            moment_error=ERROR_MULTIPLIER / np.sqrt(self.ess),
            effective_size=min(1 / (units @ units), low_effective_size),
        )
