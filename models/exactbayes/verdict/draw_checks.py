"""Run every test of the draws, and grade each p-value with Bonferroni's correction over all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from exactbayes.common.arrays import Array, Columns, map_in_threads, split_into_chunks
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.artefacts import detect_rounding_step, has_copied_draws
from exactbayes.verdict.dependence import run_dependence_tests
from exactbayes.verdict.diagnostics import (
    MIN_ESS,
    check_mixing,
    check_usability,
    estimate_rough_ess,
    is_certain,
)
from exactbayes.verdict.findings import Finding, Severity, get_severity
from exactbayes.verdict.findings import FindingCode as Code
from exactbayes.verdict.messages import round_up_bound
from exactbayes.verdict.ranks import rank_draws
from exactbayes.verdict.score_test import ScoreTest
from exactbayes.verdict.summary import SampledEstimate, summarise_draws
from exactbayes.verdict.uniformity import bound_cdf_errors, run_pooled_tests, run_uniformity_tests

FAILED_P_VALUE = 0.0005  # after the correction
INCONCLUSIVE_P_VALUE = 0.005
SINGLE_CHAIN_P_VALUE = FAILED_P_VALUE**2  # one chain says little about its own error
DRAW_COUNT_MARGIN = 1.3  # on the number of draws that should reach the resolution

type ScoreTestRunner = Callable[[Columns], ScoreTest | None]


@dataclass(frozen=True)
class DrawChecks:
    """What the tests found.

    Attributes:
        findings: One for each test that ran.
        test_count: The number of tests by which the p-values were corrected.
        bounds: On each parameter's CDF error.
        notes: On tests that were skipped.
    """

    findings: list[Finding]
    test_count: int = 1
    bounds: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()


def run_draw_checks(
    draws: Columns,
    estimates: Mapping[str, SampledEstimate],
    exact: ExactPosterior,
    resolution: float,
    run_score_test: ScoreTestRunner,
) -> DrawChecks:
    """Test the draws against the posterior; with no reference, by the tests that need none.

    Args:
        draws: By parameter, each of shape (chains, draws).
        estimates: ArviZ's diagnostics of them.
        exact: The posterior, which may have failed.
        resolution: The bound on the CDF error that `agree` needs.
        run_score_test: Of the model that the draws come from.

    Returns:
        The graded findings.
    """
    if unusable := check_usability(draws):
        return DrawChecks(unusable)
    moving = {name: x for name, x in draws.items() if not is_certain(exact, name, x)}
    if stuck := tuple(name for name, x in moving.items() if not np.ptp(x, axis=1).all()):
        # The parameters that do move can still show that the chains are trapped in one mode.
        others = {name: x for name, x in draws.items() if name not in stuck}
        checks = (
            run_draw_checks(others, estimates, exact, resolution, lambda _: None)
            if others
            else DrawChecks([])
        )
        failed = [x for x in checks.findings if x.severity == Severity.FAILED]
        return DrawChecks(
            [*failed, Finding(Code.STUCK_CHAIN, stuck, severity=Severity.INCONCLUSIVE)],
            checks.test_count,
        )

    has_reference = bool(exact.marginals) and not exact.doubts
    steps = (
        {name: detect_rounding_step(x, exact.marginal(name)) for name, x in draws.items()}
        if has_reference
        else {}
    )
    rounding = {name: step for name, step in steps.items() if step}
    continuous = {
        name: x
        for name, x in moving.items()
        if name not in rounding and not _is_discrete(exact, name, x)
    }
    if has_copied_draws(continuous or moving, continuous=bool(continuous)):
        return DrawChecks([Finding(Code.COPIED_CHAINS, severity=Severity.INCONCLUSIVE)])

    ranks = (
        rank_draws(draws, exact, rounding)
        if has_reference
        else {name: _rank_empirically(x) for name, x in moving.items()}
    )
    rough_ess = np.array(
        _map_over_chunks(
            lambda _, x: list(estimate_rough_ess(x)), {name: ranks[name] for name in moving}
        )
    )
    findings = check_mixing(list(moving), rough_ess, estimates)
    is_mixed = all(x.severity == Severity.PASSED for x in findings)
    score_test = run_score_test(draws) if is_mixed and not rounding else None
    tests = list(score_test.findings) if score_test else []
    if has_reference:
        tests += (
            _run_rank_tests(draws, ranks, exact, bool(rounding))
            if is_mixed
            else _test_each_chain(draws, exact, rounding)
        )
    findings += [_grade_finding(finding, len(tests)) for finding in tests]
    checks = DrawChecks(findings, max(len(tests), 1), notes=score_test.notes if score_test else ())
    return (
        _add_bounds(checks, draws, ranks, exact, rounding, resolution) if has_reference else checks
    )


def _is_discrete(exact: ExactPosterior, name: str, draws: Array) -> bool:
    return exact.marginal(name).discrete if name in exact.marginals else not (draws % 1).any()


def _rank_empirically(draws: Array) -> Array:
    ranks = np.empty(draws.size)
    ranks[np.argsort(draws, axis=None)] = (np.arange(draws.size) + 0.5) / draws.size
    return ranks.reshape(draws.shape)


def _map_over_chunks[T](function: Callable[[list[str], Array], list[T]], ranks: Columns) -> list[T]:
    """Apply `function` to the names and stacked ranks of a few parameters at a time, in threads."""
    if not (names := list(ranks)):
        return []
    indices = split_into_chunks(np.arange(len(names)), 3 * ranks[names[0]].size)
    chunks = [[names[k] for k in chunk] for chunk in indices]
    results = map_in_threads(lambda x: function(x, np.array([ranks[name] for name in x])), chunks)
    return [item for result in results for item in result]


def _run_rank_tests(
    draws: Columns, ranks: Columns, exact: ExactPosterior, is_rounded: bool
) -> list[Finding]:
    return [
        *_map_over_chunks(lambda names, x: run_uniformity_tests(names, x, exact), ranks),
        *run_pooled_tests(list(ranks.values()), exact),
        *run_dependence_tests(draws, ranks, exact, is_rounded),
    ]


def _test_each_chain(
    draws: Columns, exact: ExactPosterior, rounding: Mapping[str, float]
) -> list[Finding]:
    """Chains that each mix well in their own mode are wrong, not merely short."""
    chain_count, findings = len(next(iter(draws.values()))), []
    for chain in range(chain_count if chain_count > 1 else 0):
        single = {name: x[chain : chain + 1] for name, x in draws.items()}
        if all(summarise_draws(x, 0.5, False).ess_bulk >= MIN_ESS for x in single.values()):
            tests = _run_rank_tests(
                single, rank_draws(single, exact, rounding), exact, bool(rounding)
            )
            findings += [replace(x, details={**x.details, "chain": chain}) for x in tests]
    return findings


def _grade_finding(finding: Finding, test_count: int) -> Finding:
    p_value = finding.p_value * test_count
    if p_value >= INCONCLUSIVE_P_VALUE:
        return finding
    if "chain" in finding.details:
        return replace(
            finding, severity=get_severity(p_value >= SINGLE_CHAIN_P_VALUE, Severity.FAILED)
        )
    return replace(
        finding, severity=Severity.FAILED if p_value < FAILED_P_VALUE else Severity.INCONCLUSIVE
    )


def _add_bounds(
    checks: DrawChecks,
    draws: Columns,
    ranks: Columns,
    exact: ExactPosterior,
    rounding: Mapping[str, float],
    resolution: float,
) -> DrawChecks:
    """A rounded draw is uncertain by half the mass of its step."""
    bounds = dict(
        zip(ranks, _map_over_chunks(lambda _, x: bound_cdf_errors(x, exact), ranks), strict=True)
    )
    masses = {
        name: float(np.diff(exact.marginal(name).cdf(np.unique(draws[name]))).max())
        for name in rounding
    }
    bounds |= {name: min(1.0, bounds[name] + mass / 2) for name, mass in masses.items()}
    findings = list(checks.findings)
    if coarse := tuple(name for name, mass in masses.items() if mass > resolution / 2):
        findings.append(
            Finding(Code.ROUNDING, coarse, rounding[coarse[0]], severity=Severity.INCONCLUSIVE)
        )
    name = max(bounds, key=bounds.__getitem__)
    details = {
        "bound": round_up_bound(bounds[name]),
        "resolution": resolution,
        "factor": np.ceil(
            DRAW_COUNT_MARGIN * _estimate_draw_factor(bounds[name], resolution, exact)
        ),
    }
    severity = get_severity(bounds[name] <= resolution)
    findings.append(
        Finding(Code.CDF_ERROR_BOUND, (name,), bounds[name], severity=severity, details=details)
    )
    return replace(checks, findings=findings, bounds=bounds)


def _estimate_draw_factor(bound: float, resolution: float, exact: ExactPosterior) -> float:
    """More draws do not reduce the part of the bound that is the reference's own error."""
    fixed = min(exact.cdf_error, resolution / 2)
    return ((bound - fixed) / (resolution - fixed)) ** 2
