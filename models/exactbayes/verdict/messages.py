"""A sentence for each finding that keeps the verdict from `agree`."""

import math
from collections.abc import Sequence

from exactbayes.common.formatting import MAX_LISTED, format_name_list, format_option
from exactbayes.verdict.findings import Finding, Severity
from exactbayes.verdict.findings import FindingCode as Code

# For a negative statistic, and for a positive one.
MARGINAL_DEVIATIONS = {
    Code.LOCATION: ("are too low", "are too high"),
    Code.SCALE: ("are too narrow", "are too wide"),
    Code.SPREAD: ("are too narrow", "are too wide"),
    Code.SKEWNESS: ("are skewed the wrong way",) * 2,
    Code.KURTOSIS: ("have the wrong shape",) * 2,
    Code.LOWER_TAIL: (
        "reach the lowest {tail:.0%} too rarely",
        "reach the lowest {tail:.0%} too often",
    ),
    Code.UPPER_TAIL: (
        "reach the highest {tail:.0%} too rarely",
        "reach the highest {tail:.0%} too often",
    ),
    Code.POOLED_LOCATION: ("share a wrong shift",) * 2,
    Code.POOLED_SPREAD: ("share a wrong spread",) * 2,
}
DEVIATIONS = MARGINAL_DEVIATIONS | {
    Code.DEPENDENCE: ("depend on each other in the wrong way",) * 2,
    Code.POOLED_CORRELATION: ("share a wrong correlation",) * 2,
    Code.LOG_DENSITY: ("have the wrong distribution of the log density",) * 2,
    Code.SCORE_LOCATION: (
        "are too high for the others, by the score test",
        "are too low for the others, by the score test",
    ),
    Code.SCORE_SCALE: (
        "are too wide for the others, by the score test",
        "are too narrow for the others, by the score test",
    ),
}
SENTENCES = {
    Code.REFERENCE: "{text}",
    Code.MODEL_DENSITY: "The model is wrong: {text}.",
    Code.MISSING_PARAMETERS: (
        "The trace lacks {names}{others}. If that is another name for it, give {rename}. To judge "
        "the rest alone, name them with {only}."
    ),
    Code.FINITE: "The draws of {names} hold NaN or infinite values. Find their source.",
    Code.DRAW_COUNT: "There are too few draws to judge. Run the chains until ESS is over {limit}.",
    Code.STUCK_CHAIN: (
        "A chain never moves in {names}. Try another start or another sampler; if the draws were "
        "rounded, save more digits."
    ),
    Code.COPIED_CHAINS: "Some chains, or parts of them, are copies of others. "
    "Give each chain its own seed.",
    Code.ESS: "ESS is under {limit} for {names} (as low as {statistic:,.0f}). Draw more, or try "
    "another sampler.",
    Code.R_HAT: "The chains differ (R-hat of {limit} or more) in {names}. Draw more.",
    Code.ROUNDING: (
        "The draws of {names} are rounded to steps of {statistic:.2g}, which is too coarse beside "
        "their spread. Save them with more digits."
    ),
    Code.DIVERGENCES: "{statistic:,.0f} of {draw_count:,} draws diverged. "
    "Divergences mark a "
    "funnel or a sharp ridge; a higher target_accept may remove them.",
    Code.SUPPORT: "The draws are wrong: some of {names} are values that it cannot take.",
    Code.JOINT_SUPPORT: (
        "The draws are wrong: in chain {chain}, draw {draw} has values that {names} cannot take, "
        "since the posterior density is zero there."
    ),
    Code.DETERMINISTIC: (
        "The draws are wrong: those of {names} are not what the model computes from the draws of "
        "its parameters, by up to {statistic:.2g} sd."
    ),
    Code.CDF_ERROR_BOUND: (
        "No test fails, but the CDF error is bounded only by {bound:g}, not by {resolution:g}. "
        "Draw "
        "about {factor:,.0f} times as many, or ask for a coarser resolution."
    ),
}
UNREFERENCED_TESTS = {
    Code.ESS: "ESS",
    Code.R_HAT: "R-hat",
    Code.DIVERGENCES: "divergences",
    Code.SCORE_SCALE: "the score test",
}


def render_reasons(findings: Sequence[Finding], test_count: int) -> list[str]:
    """Return the sentences that explain a verdict, the most decisive first.

    Args:
        findings: Those of all tests that ran.
        test_count: The number of tests by which p-values are corrected.
    """
    notable = [x for x in findings if x.severity > Severity.PASSED]
    statistical = sorted(
        (x for x in notable if x.code in DEVIATIONS), key=lambda x: (x.p_value, -abs(x.statistic))
    )
    failed = [x for x in statistical if x.severity == Severity.FAILED]
    # A wrong marginal also upsets the tests of the joint, which would then name the wrong cause.
    failed = [x for x in failed if x.code in MARGINAL_DEVIATIONS] or failed
    strongest = {_format_subject(x): x for x in reversed(failed)}
    others = [x for x in notable if x.code not in DEVIATIONS and x.code != Code.CDF_ERROR_BOUND]
    others.sort(key=lambda x: (x.code != Code.MODEL_DENSITY, -x.severity))
    decisive = [x for x in others if x.severity == Severity.FAILED]
    selected = [*decisive, *[x for x in failed if strongest[_format_subject(x)] is x][:MAX_LISTED]]
    selected += others[len(decisive) :]
    if all(
        x.code in (Code.MODEL_DENSITY, Code.DIVERGENCES, Code.MISSING_PARAMETERS, Code.REFERENCE)
        for x in selected
    ):
        selected += (statistical or [x for x in notable if x.code == Code.CDF_ERROR_BOUND])[:1]
    reasons = [_render_finding(finding, test_count) for finding in selected]
    return reasons + _list_passed_tests(findings, notable)


def _list_passed_tests(findings: Sequence[Finding], notable: Sequence[Finding]) -> list[str]:
    """With no reference, what the draws passed is all that a user learns."""
    codes = {x.code for x in notable}
    if Code.REFERENCE not in codes or any(x.severity == Severity.FAILED for x in notable):
        return []
    codes |= {Code.SCORE_SCALE} if Code.SCORE_LOCATION in codes else set()
    tested = {x.code for x in findings} - codes
    if not (passed := [name for code, name in UNREFERENCED_TESTS.items() if code in tested]):
        return []
    return [
        f"The draws passed these tests, none of which can show a missed mode: {', '.join(passed)}."
    ]


def _render_finding(finding: Finding, test_count: int) -> str:
    if finding.code not in DEVIATIONS:
        return SENTENCES[finding.code].format(
            names=format_name_list(finding.parameter_names),
            statistic=finding.statistic,
            rename=format_option("rename"),
            only=format_option("only"),
            **finding.details,
        )
    deviation = DEVIATIONS[finding.code][int(finding.statistic > 0)].format(**finding.details)
    p_value = min(1.0, finding.p_value * test_count)
    text = (
        f"{_format_subject(finding)} {deviation} "
        f"({'p < 1e-12' if p_value < 1e-12 else f'p = {p_value:.1g}'})"
    )
    if finding.severity == Severity.FAILED:
        return f"The draws are wrong: those of {text}."
    return f"There is weak evidence that the draws of {text}. Draw about 4 times as many."


def _format_subject(finding: Finding) -> str:
    *others, last = finding.parameter_names or ["the parameters"]
    subject = f"{', '.join(others)} and {last}" if others else last
    return (
        f"{subject} in chain {finding.details['chain']}" if "chain" in finding.details else subject
    )


def round_up_bound(bound: float) -> float:
    """Return a bound with four decimals, which is still a bound.

    Args:
        bound: On a CDF's error.
    """
    return math.ceil(bound * 1e4) / 1e4
