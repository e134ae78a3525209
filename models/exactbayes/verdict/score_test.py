"""A test of draws that needs no reference: only the gradient of the model's log density.

Method: Stein's identity, E[f'(x) + f(x) d/dx log p] = 0 for a bounded smooth f (Gorham and Mackey
2015). It is tested along each unconstrained coordinate with f = 1 and f = tanh of its standard
score, and on the mean over each variable and over all. Each half of the draws is standardised by
the other, so that the estimated location biases nothing. The time is linear in the draws.

Error: a t-test that allows for autocorrelation, and for the skewness (Hall 1992) and the kurtosis
that scores have in a funnel.

Assumptions: the density is continuous and has no boundary, which is tested first. The test cannot
see a missed mode, or wrong weights of separated ones, so passing it never shows agreement.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, map_in_threads, split_into_chunks
from exactbayes.verdict.autocorrelation import compute_block_means, estimate_variance_of_mean
from exactbayes.verdict.findings import Finding
from exactbayes.verdict.findings import FindingCode as Code

type Gradient = Callable[[Array], tuple[Array, Array]]
"""Maps points (n, size) to log densities (n,), and to gradients along the last d coordinates."""

CODES = Code.SCORE_LOCATION, Code.SCORE_SCALE
FLAT_AXIS_COUNT = 8
FAR_DISTANCE = 1e6  # in sds, at which a proper density has fallen
BOUNDARY_POINT_COUNT = 300
BOUNDARY_EXPANSION = 1.3  # of the draws about their median; it crosses a boundary that has mass
SEGMENT_COUNT = 16  # between two draws, along which a jump is sought
SUBSEGMENT_COUNT = 12
BISECTION_COUNT = 14
MAX_JUMP = 0.01  # in the log density, over the last bisected segment
MAX_GRADIENT_ERROR = 0.01  # relative, over the same segment
MIN_SCORE_SD = 1e-3  # of a test function; below it, rounding would pass for a deviation


@dataclass(frozen=True)
class ScoreTest:
    """The result of the test.

    Attributes:
        findings: Not yet graded; none if the test was skipped.
        notes: Why it was.
    """

    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()

    @staticmethod
    def from_skip(cause: str) -> "ScoreTest":
        """Return a test that did not run.

        Args:
            cause: A clause that follows "since".
        """
        return ScoreTest(notes=[f"The score test was skipped, since {cause}."])


def run_score_test(
    points: Array, compute_gradients: Gradient, coordinates: Mapping[str, Sequence[str]]
) -> ScoreTest:
    """Test Stein's identity.

    Args:
        points: Unconstrained draws, shape (chains, draws, size). Discrete coordinates come first,
            and are conditioned on.
        compute_gradients: Of the model.
        coordinates: The names of the continuous coordinates of each variable, in order.

    Returns:
        Two findings for each coordinate, for each variable with several, and for all together.
    """
    names = [name for variable_names in coordinates.values() for name in variable_names]
    flat = points.reshape(-1, points.shape[2])
    log_densities, gradients = compute_gradients(flat)
    if not np.isfinite(log_densities).all():
        return ScoreTest.from_skip("the gradient is not finite at some draws")
    if not _has_decaying_tails(flat, gradients, compute_gradients):
        return ScoreTest.from_skip("the density does not decay along a parameter")
    if cause := _find_irregularity(flat, compute_gradients, len(names)):
        return ScoreTest.from_skip(cause)
    values = np.moveaxis(points[..., -len(names) :], 2, 0)
    scores = np.moveaxis(gradients.reshape(*points.shape[:2], -1), 2, 0)

    def compute_blocks(indices: Array) -> Array:
        return compute_block_means(_compute_stein_functions(values[indices], scores[indices]))

    chunks = split_into_chunks(np.arange(len(names)), len(flat))
    blocks = np.concatenate(map_in_threads(compute_blocks, chunks), axis=1)
    # A few coordinates with vast scores would otherwise drown the mean of the others.
    standardised = blocks / np.maximum(
        np.median(np.abs(blocks), axis=(2, 3), keepdims=True), MIN_SCORE_SD
    ).mean(axis=0)
    subjects: list[tuple[str, ...]] = [(name,) for name in names]
    parts = np.cumsum([len(x) for x in coordinates.values()])[:-1]
    pooled: list[Array] = []
    for variable, part in zip(coordinates, np.split(standardised, parts, axis=1), strict=True):
        if part.shape[1] > 1:
            subjects, pooled = [*subjects, (variable,)], [*pooled, part.mean(axis=1)]
    if len(coordinates) > 1:
        subjects, pooled = [*subjects, ()], [*pooled, standardised.mean(axis=1)]
    statistics, p_values = _test_zero_means(
        np.concatenate([blocks, *(x[:, None] for x in pooled)], axis=1)
    )
    return ScoreTest(
        [
            Finding(code, subject, float(statistics[row, k]), float(p_values[row, k]))
            for k, subject in enumerate(subjects)
            for row, code in enumerate(CODES)
        ]
    )


def _compute_stein_functions(values: Array, gradients: Array) -> Array:
    """Return both functions, shape (2, coordinates, chains, draws)."""
    functions, middle = np.empty((2, *values.shape)), values.shape[2] // 2
    halves = np.s_[:, :, :middle], np.s_[:, :, middle:]
    for tested, other in halves, halves[::-1]:
        scale = np.maximum(values[other].std(axis=(1, 2), keepdims=True), 1e-300)
        f = np.tanh((values[tested] - values[other].mean(axis=(1, 2), keepdims=True)) / scale)
        functions[0][tested] = score = gradients[tested] * scale
        functions[1][tested] = 1 - f * f + f * score
    return functions


def _test_zero_means(blocks: Array) -> tuple[Array, Array]:
    """Return t statistics and p-values, from block means of shape (..., chains, blocks)."""
    squared_errors, degrees_of_freedom = estimate_variance_of_mean(blocks)
    flat = blocks.reshape(*blocks.shape[:-2], -1)
    means, count = flat.mean(axis=-1), flat.shape[-1]
    variances = np.maximum(flat.var(axis=-1), MIN_SCORE_SD**2)
    squared_errors = np.maximum(squared_errors, variances / count)
    z = (flat - means[..., None]) / np.sqrt(variances)[..., None]
    squares, independent_count = z * z, variances / squared_errors
    statistics = means / np.sqrt(squared_errors)
    skew = (squares * z).mean(axis=-1) / np.sqrt(independent_count) / 3
    corrected = statistics + skew * statistics**2 + skew**2 * statistics**3 / 3 + skew / 2
    statistics = np.copysign(np.minimum(np.abs(statistics), np.abs(corrected)), statistics)
    # Satterthwaite's approximation: heavy tails make the variance itself uncertain.
    excess = np.maximum((squares * squares).mean(axis=-1) - 1, 2)
    degrees_of_freedom = np.minimum(
        degrees_of_freedom, np.maximum(2 * independent_count / excess, 2)
    )
    return statistics, 2 * special.stdtr(degrees_of_freedom, -np.abs(statistics))


def _has_decaying_tails(points: Array, gradients: Array, compute_gradients: Gradient) -> bool:
    """An improper density is flat along some coordinate, so only the flattest are followed."""
    first, sds = points.shape[1] - gradients.shape[1], points.std(axis=0)
    flattest = first + np.argsort(np.abs(gradients).mean(axis=0) * sds[first:])[:FLAT_AXIS_COUNT]
    offsets = np.zeros((len(flattest), points.shape[1]))
    offsets[np.arange(len(flattest)), flattest] = FAR_DISTANCE * (sds[flattest] + 1)
    values = compute_gradients(points[0] + np.vstack([offsets[:1] * 0, offsets, -offsets]))[0]
    return bool((values[1:] < values[0] - 1).all())


def _find_irregularity(points: Array, compute_gradients: Gradient, size: int) -> str | None:
    """Return why the identity fails for this density, or None."""
    rng, is_continuous = (
        np.random.default_rng(0),
        np.arange(points.shape[1]) >= points.shape[1] - size,
    )
    rows = rng.choice(len(points), BOUNDARY_POINT_COUNT)
    extremes = np.unique([points.argmin(axis=0), points.argmax(axis=0)])[: 2 * BOUNDARY_POINT_COUNT]
    selected = points[np.append(rows, extremes)]
    offsets = (selected - np.median(points[rows], axis=0)) * is_continuous
    if not np.isfinite(compute_gradients(selected + (BOUNDARY_EXPANSION - 1) * offsets)[0]).all():
        return "the density has a boundary that no transform removes"

    starts = points[rng.choice(len(points), SEGMENT_COUNT)]
    steps = (points[rng.choice(len(points), SEGMENT_COUNT)] - starts) * is_continuous
    for count in SUBSEGMENT_COUNT, *[2] * BISECTION_COUNT:
        steps = steps / count
        nodes = starts + np.arange(count + 1)[:, None, None] * steps
        values, gradients = compute_gradients(nodes.reshape(-1, points.shape[1]))
        if not np.isfinite(values).all():
            return "the density has a boundary that no transform removes"
        slopes = (gradients.reshape(count + 1, SEGMENT_COUNT, -1) * steps[:, -size:]).sum(axis=2)
        # What the trapezoid rule leaves of each change vanishes with the step, except at a jump.
        residuals = np.abs(
            np.diff(values.reshape(count + 1, -1), axis=0) - (slopes[1:] + slopes[:-1]) / 2
        )
        starts = nodes[residuals.argmax(axis=0), np.arange(SEGMENT_COUNT)]
    if residuals.max() > MAX_JUMP:
        return "the density has a discontinuity"
    rounding = 1e-12 * np.abs(values).max()
    if (
        np.median(
            residuals.min(axis=0) / (MAX_GRADIENT_ERROR * np.abs(slopes[0]) + rounding + 1e-300)
        )
        > 1
    ):
        return "the model's gradient is not that of its density"
    return None
