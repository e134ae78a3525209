"""Tests of the joint distribution.

Method: products of the ranks, and the rank of the log density, are averaged over the draws and over
points of the reference, and the two means are compared by a t-test.
Error: the standard errors allow for autocorrelation, and for the reference's own.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.findings import Finding
from exactbayes.verdict.findings import FindingCode as Code
from exactbayes.verdict.ranks import rank_draws
from exactbayes.verdict.uniformity import (
    MAX_SEPARATE_PARAMETERS,
    compute_legendre_scores,
    get_numerical_tolerance,
    run_mean_tests,
)

MAX_PAIRS = 40  # of each kind
MAX_FOR_ALL_TRIPLES = 6
MAX_SCREENED = 400
DENSITY_POINTS = 2_000
MIN_SD = 0.05  # of a test function; below it, rounding would pass for a fault


def run_dependence_tests(
    draws: Columns, ranks: Columns, exact: ExactPosterior, is_rounded: bool
) -> Iterator[Finding]:
    """Yield the tests of pairs, of triples, of all parameters together, and of the log density.

    Args:
        draws: By parameter, each of shape (chains, draws).
        ranks: The same, under the exact marginals.
        exact: The posterior.
        is_rounded: Whether the draws were rounded, which would upset their log density.
    """
    names = [name for name in draws if name in exact.points] if len(draws) > 1 else []
    if len(names) < 2:
        return
    reference_ranks = rank_draws({name: exact.points[name] for name in names}, exact)
    size = len(reference_ranks[names[0]])

    def compare_means(
        code: Code, tested: tuple[str, ...], actual: Array, expected: Array
    ) -> list[Finding]:
        means, sds = expected.mean(axis=1), expected.std(axis=1).clip(MIN_SD)
        series = (actual - means[:, None, None]) / sds[:, None, None]
        reference_ess = 1 / (1 / expected.shape[1] + 1 / exact.effective_size)
        p_values, scores, _ = run_mean_tests(series, get_numerical_tolerance(exact), reference_ess)
        return [
            Finding(code, tested, *x) for x in zip(scores.tolist(), p_values.tolist(), strict=True)
        ]

    pairs = _select_pairs(reference_ranks, exact)
    triples = (
        list(combinations(names, 3))
        if len(names) <= MAX_FOR_ALL_TRIPLES
        else [
            (*pair, name)
            for pair, name in zip(pairwise(names[:MAX_PAIRS]), names[2:], strict=False)
        ]
    )
    used = {name for group in (*pairs, *triples) for name in group}
    draw_values, reference_values = (
        {name: _compute_scores(u[name]) for name in used} for u in (ranks, reference_ranks)
    )
    for a, b in pairs:
        slope = float(reference_values[a][2] @ reference_values[b][2]) / size
        unit = float((reference_values[a][2] - slope * reference_values[b][2]).var()) + 1e-3
        functions = (
            _compute_pair_functions(s[a], s[b], slope, unit)
            for s in (draw_values, reference_values)
        )
        yield from compare_means(Code.DEPENDENCE, (a, b), *functions)
    for a, b, c in triples:
        products = (s[a][:1] * s[b][:1] * s[c][:1] for s in (draw_values, reference_values))
        yield from compare_means(Code.DEPENDENCE, (a, b, c), *products)
    if len(names) > MAX_SEPARATE_PARAMETERS:
        sums = [sum(u[name] - 0.5 for name in names) for u in (ranks, reference_ranks)]
        pooled = (np.log1p(np.asarray(total)[None] ** 2 / np.var(sums[1])) for total in sums)
        yield from compare_means(Code.POOLED_CORRELATION, (), *pooled)
    if (
        exact.log_density
        and len(exact.free) > 2
        and set(exact.free) <= set(names)
        and not is_rounded
    ):
        yield from compare_means(Code.LOG_DENSITY, (), *_compute_log_density_ranks(draws, exact))


def _compute_scores(u: Array) -> Array:
    return np.array([*compute_legendre_scores(u)[:2], special.ndtri(u.clip(1e-4, 1 - 1e-4))])


def _compute_pair_functions(a: Array, b: Array, slope: float, unit: float) -> Array:
    """Four cross-products, and the distance from the line that a strong correlation follows."""
    products = [x * y for x in a[:2] for y in b[:2]]
    return np.array([*products, np.log1p((a[2] - slope * b[2]) ** 2 / unit)])


def _select_pairs(ranks: Columns, exact: ExactPosterior) -> list[tuple[str, str]]:
    """All, if they are few; else neighbours, and those that the posterior ties most closely."""
    names = list(ranks)
    if len(names) <= MAX_SEPARATE_PARAMETERS:
        return list(combinations(names, 2))
    pairs = list(pairwise(names))[:MAX_PAIRS]
    free = [name for name in names if name not in exact.derived]
    for subset in {tuple(free[:MAX_SCREENED]), tuple(names[:MAX_SCREENED])} - {()}:
        centred = np.array([ranks[name][:4_000] - 0.5 for name in subset])
        ties = np.triu(np.abs(centred @ centred.T), 1)
        strongest = np.unravel_index(np.argsort(-ties, axis=None)[:MAX_PAIRS], ties.shape)
        pairs += [(subset[i], subset[j]) for i, j in zip(*strongest, strict=True) if i < j]
    return sorted(set(pairs))


def _compute_log_density_ranks(draws: Columns, exact: ExactPosterior) -> tuple[Array, Array]:
    """Each point's log density, as a rank among the posterior's (Modrak et al. 2023)."""
    assert exact.log_density
    first = draws[exact.free[0]]
    thinned = np.s_[:, :: max(1, min(first.size // DENSITY_POINTS, first.shape[1] // 20))]
    with np.errstate(all="ignore"):
        draw_values = exact.log_density({name: draws[name][thinned].ravel() for name in exact.free})
        reference_values = exact.log_density(
            {n: exact.points[n][:DENSITY_POINTS] for n in exact.free}
        )
    # Log densities that differ only by rounding are one, as they are under a flat density.
    lower, middle, upper = np.quantile(
        reference_values[np.isfinite(reference_values)], [0.1, 0.5, 0.9]
    )
    unit = (upper - lower) / 3 + 1e-6 * (1 + abs(middle))

    def compute_functions(log_densities: Array) -> Array:
        level = np.tanh(
            (np.nan_to_num(log_densities, nan=-np.inf, neginf=-1e100, posinf=1e100) - middle)
            / unit
            / 2
        )
        return np.asarray(np.nan_to_num(np.array([level, level**2])))

    return compute_functions(draw_values.reshape(len(first), -1)), compute_functions(
        reference_values
    )
