"""The result of each test, as data. The verdict depends on their severities alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from math import nan
from typing import Any, Literal

type Verdict = Literal["agree", "disagree", "inconclusive"]


class Severity(IntEnum):
    """What a finding means for the verdict. The worst of all findings decides."""

    PASSED = auto()
    INCONCLUSIVE = auto()
    FAILED = auto()


class FindingCode(StrEnum):
    """The test that a finding comes from."""

    # Preconditions
    REFERENCE = auto()
    MISSING_PARAMETERS = auto()
    FINITE = auto()
    DRAW_COUNT = auto()
    STUCK_CHAIN = auto()
    COPIED_CHAINS = auto()
    ESS = auto()
    R_HAT = auto()
    ROUNDING = auto()
    DIVERGENCES = auto()
    # Tests that need no statistics
    MODEL_DENSITY = auto()
    SUPPORT = auto()
    JOINT_SUPPORT = auto()
    DETERMINISTIC = auto()
    # Marginal ranks
    LOCATION = auto()
    SCALE = auto()
    SPREAD = auto()
    SKEWNESS = auto()
    KURTOSIS = auto()
    LOWER_TAIL = auto()
    UPPER_TAIL = auto()
    POOLED_LOCATION = auto()
    POOLED_SPREAD = auto()
    # The joint distribution
    DEPENDENCE = auto()
    POOLED_CORRELATION = auto()
    LOG_DENSITY = auto()
    # Stein's identity
    SCORE_LOCATION = auto()
    SCORE_SCALE = auto()
    CDF_ERROR_BOUND = auto()


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one test.

    Attributes:
        code: The test.
        parameter_names: What it was applied to; none for all parameters together.
        statistic: A signed z score for a test with a p-value; else the quantity that was measured.
        p_value: Before the correction for the number of tests; NaN if the test has none.
        severity: After that correction.
        details: Further values that its sentence names.
    """

    code: FindingCode
    parameter_names: tuple[str, ...] = ()
    statistic: float = nan
    p_value: float = nan
    severity: Severity = Severity.PASSED
    details: Mapping[str, Any] = field(default_factory=dict)


def get_severity(is_passed: object, failure: Severity = Severity.INCONCLUSIVE) -> Severity:
    """Return the severity of a test that has no p-value.

    Args:
        is_passed: Its result.
        failure: What it means not to pass.
    """
    return Severity.PASSED if is_passed else failure


def decide_verdict(findings: Iterable[Finding]) -> Verdict:
    """Return the verdict of the worst finding.

    Args:
        findings: Those of all tests that ran.
    """
    verdicts: dict[Severity, Verdict] = {
        Severity.PASSED: "agree",
        Severity.INCONCLUSIVE: "inconclusive",
        Severity.FAILED: "disagree",
    }
    return verdicts[max(finding.severity for finding in findings)]
