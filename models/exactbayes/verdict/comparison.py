"""Compare a trace with a posterior, and give the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from exactbayes.common.arrays import Columns
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_name_list, format_option
from exactbayes.common.labels import Label
from exactbayes.common.options import Settings
from exactbayes.exact.marginals import Discrete
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.verdict.density import ModelCheck
from exactbayes.verdict.draw_checks import DrawChecks, ScoreTestRunner, run_draw_checks
from exactbayes.verdict.findings import Finding, Severity, Verdict, decide_verdict, get_severity
from exactbayes.verdict.findings import FindingCode as Code
from exactbayes.verdict.messages import render_reasons
from exactbayes.verdict.summary import Estimates, SampledEstimate
from exactbayes.verdict.support import find_impossible_draws

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MAX_DIVERGENCE_FRACTION = 0.01


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The findings on a model and its draws. The verdict and its reasons follow from them.

    Attributes:
        findings: One for each test that ran.
        test_count: The number of tests by which p-values are corrected.
        resolution: The bound on the CDF error that `agree` needs.
        notes: On what was inferred or left untested.
        advice: What to change, if the draws do not agree.
        model: None where the model could not be checked.
        divergences: The number of divergent transitions.
        estimates: The draws' summary and diagnostics, by parameter.
        unchecked: The free parameters that were not judged.
        bounds: On each parameter's CDF error.
        draws: Those that were judged, each of shape (chains, draws).
    """

    findings: Sequence[Finding] = field(repr=False)
    test_count: int = 1
    resolution: float
    notes: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    model: ModelCheck | None = None
    divergences: int = 0
    estimates: Mapping[str, SampledEstimate] = field(default_factory=dict, repr=False)
    unchecked: tuple[str, ...] = ()
    bounds: Mapping[str, float] = field(default_factory=dict, repr=False)
    draws: Columns = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def verdict(self) -> Verdict:
        """On the model and the draws together."""
        return decide_verdict(self.findings)

    @cached_property
    def draws_verdict(self) -> Verdict:
        """On the draws alone."""
        return decide_verdict(x for x in self.findings if x.code != Code.MODEL_DENSITY)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the verdict is not `agree`, and then the advice."""
        return (*render_reasons(self.findings, self.test_count), *self.advice)

    @property
    def cdf_error_bound(self) -> float | None:
        """The largest of `bounds`; None if the draws could not be tested."""
        return max(self.bounds.values(), default=None)

    @property
    def p_value(self) -> float | None:
        """The smallest of all tests, corrected for their number."""
        p_values = [x.p_value for x in self.findings if x.p_value >= 0]
        return min(1.0, min(p_values) * self.test_count) if p_values else None

    @property
    def divergent(self) -> bool:
        """Whether the divergences are too many for `agree`."""
        return any(
            x.code == Code.DIVERGENCES and x.severity > Severity.PASSED for x in self.findings
        )

    @cached_property
    def tests(self) -> "pd.DataFrame":
        """A row for each test that ran. `corrected_p_value` has Bonferroni's correction."""
        import pandas as pd

        table = pd.DataFrame(
            [
                (x.code.value, x.parameter_names, x.statistic, x.p_value, x.severity.name.lower())
                for x in self.findings
            ],
            columns=["test", "parameters", "statistic", "p_value", "result"],
        )
        table.insert(4, "corrected_p_value", (table["p_value"] * self.test_count).clip(upper=1))
        return table


def compare_draws(
    trace: "xr.DataTree",
    exact: ExactPosterior,
    settings: Settings,
    *,
    names: Sequence[str] | None = None,
    model_check: ModelCheck | None = None,
    run_score_test: ScoreTestRunner = lambda draws: None,
    deterministics: Sequence[Finding] = (),
    is_external: bool = True,
) -> Comparison:
    """Judge a trace against a posterior.

    Args:
        trace: With a `posterior` group.
        exact: The posterior, which may have failed.
        settings: The resolution, the intervals' mass, and which variables to rename or judge.
        names: The parameters to look for. Default: those of `exact`.
        model_check: Whether the model is right, if that is known.
        run_score_test: Of the model that the draws come from.
        deterministics: The findings on variables that have no marginals.
        is_external: Whether another's sampler made the draws, which may then be impossible ones.

    Returns:
        The findings.

    Raises:
        InputError: The trace has none of the parameters.
    """
    from exactbayes.inputs.matching import match_parameters
    from exactbayes.inputs.sample_stats import count_divergences

    names, only = names or list(exact.marginals), settings.only
    failures = list_reference_failures(exact)
    findings = list(failures)
    requested = (
        _select_names(names, [only] if isinstance(only, str) else only)
        if exact.marginals
        else names
    )
    matched = match_parameters(trace, names, settings.rename)
    draws = {name: matched.draws[name] for name in requested if name in matched.draws}
    if not (draws or failures):
        found = (
            f"it has {format_name_list(matched.unknown)}" if matched.unknown else "it has no others"
        )
        raise InputError(
            f"the trace has none of {format_name_list(requested)}; {found}. See "
            f"{format_option('rename')}"
        )
    for name, x in draws.items():
        if isinstance(marginal := exact.marginals.get(name), Discrete):
            draws[name] = marginal.snap_values(x)

    estimates = Estimates(draws, exact, settings.prob)
    checks = (
        run_draw_checks(draws, estimates, exact, settings.resolution, run_score_test)
        if draws
        else DrawChecks([])
    )
    findings += [*checks.findings, *deterministics]
    if not failures and all(x.severity < Severity.FAILED for x in findings):
        findings += find_impossible_draws(draws, exact, is_external)
    notes = [*matched.notes, *checks.notes]
    if not failures:
        missing = [
            name for name in requested if name not in draws and (only or name not in exact.derived)
        ]
        judged = {name for x in deterministics for name in x.parameter_names}
        unknown = [name for name in matched.unknown if name not in judged]
        findings += _check_completeness(missing, unknown, bool(only), notes)
    if len(draws) > 1 and not (exact.sample or failures):
        notes.append("The exact posterior has only marginals, so their dependence was not tested.")

    divergences, sizes = count_divergences(trace), trace["posterior"].sizes
    draw_count = sizes["chain"] * sizes["draw"]
    is_few = divergences <= MAX_DIVERGENCE_FRACTION * draw_count
    if "diverging" in trace.children.get("sample_stats", ()):
        details = {"draw_count": draw_count}
        findings.append(
            Finding(
                Code.DIVERGENCES, (), divergences, severity=get_severity(is_few), details=details
            )
        )
    if divergences and is_few:
        notes.append(f"{divergences:,} of {draw_count:,} draws diverged.")
    if model_check:
        severity = get_severity(model_check.passed, Severity.FAILED)
        findings.append(
            Finding(Code.MODEL_DENSITY, severity=severity, details={"text": model_check.finding})
        )
    return Comparison(
        findings=findings,
        test_count=checks.test_count,
        resolution=settings.resolution,
        notes=tuple(notes),
        model=model_check,
        divergences=divergences,
        estimates=estimates,
        unchecked=tuple(name for name in exact.free if name not in draws),
        bounds=checks.bounds,
        draws=draws,
    )


def list_reference_failures(exact: ExactPosterior) -> list[Finding]:
    """Return a finding for each cause of a missing reference.

    Args:
        exact: The posterior, which may have failed.
    """
    causes = exact.doubts or (() if exact.marginals else ("The posterior has no parameters.",))
    return [
        Finding(Code.REFERENCE, severity=Severity.INCONCLUSIVE, details={"text": x}) for x in causes
    ]


def _check_completeness(
    missing: Sequence[str], unknown: Sequence[str], is_selected: bool, notes: list[str]
) -> list[Finding]:
    """A missing parameter beside an unknown one may be a renamed one. Other cases go in `notes`."""
    if missing and (unknown or is_selected):
        details = {"others": f", and holds {format_name_list(unknown)}" if unknown else ""}
        return [
            Finding(
                Code.MISSING_PARAMETERS,
                tuple(missing),
                severity=Severity.INCONCLUSIVE,
                details=details,
            )
        ]
    if missing:
        notes.append(f"Not in the trace, so not checked: {format_name_list(missing)}.")
    elif unknown and not is_selected:
        notes.append(f"Also in the trace, and not judged: {format_name_list(unknown)}.")
    return []


def _select_names(names: Sequence[str], only: Sequence[str] | None) -> Sequence[str]:
    if not only:
        return names
    recognised, selected = {*names, *(Label.from_text(name).variable for name in names)}, set(only)
    if unknown := [name for name in only if name not in recognised]:
        raise InputError(
            f"{format_option('only')} names {unknown[0]!r}, but the parameters are "
            f"{format_name_list(names)}"
        )
    return [
        name for name in names if name in selected or Label.from_text(name).variable in selected
    ]


def get_worst_verdict(verdicts: Sequence[Verdict | None]) -> Verdict | None:
    """Return the verdict that a batch of runs gets.

    Args:
        verdicts: Of each run; None where nothing was sampled.
    """
    order: list[Verdict] = ["disagree", "inconclusive", "agree"]
    return next((verdict for verdict in order if verdict in verdicts), None)
