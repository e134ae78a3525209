"""Take a problem through sampling to a verdict."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from exactbayes.common.cores import limit_cores
from exactbayes.common.errors import InputError, SamplingError
from exactbayes.common.garbage import defer_collection
from exactbayes.common.options import (
    SAMPLING_RESOLUTION,
    TRACE_RESOLUTION,
    Options,
    Settings,
    Trace,
)
from exactbayes.common.progress import show_progress
from exactbayes.common.validation import require_argument
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.problem import Case
from exactbayes.report.files import is_reference_file, require_replaceable
from exactbayes.result import Result
from exactbayes.verdict.comparison import Comparison, compare_draws, list_reference_failures

if TYPE_CHECKING:
    import xarray as xr

    from exactbayes.density.target import Target

CHAINS = 4
MAX_RUNS = 3
UNREFERENCED_DRAW_COUNT = 1_000  # for each chain, where only the score test can judge them
MAX_GROWTH = 40  # the last run's draws, over the default first run's
MAX_VALUES = 30_000_000  # draws times parameters, in one run
RERUN_P_VALUE = 0.03  # a p-value that is worth a larger run

RUN_LOCK = threading.RLock()  # PyTensor cannot build graphs in several threads at once


def run[P: Case](problem: P, **options: Unpack[Options]) -> Result[P]:
    """Compute the exact posterior, sample the model or take `trace`, and compare them.

    Args:
        problem: The data and the priors.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer and the verdict.
    """
    require_argument(Case in type(problem).__mro__, "problem", "a Problem", problem)
    settings = Settings.from_options(options)
    if settings.reference_out:
        require_replaceable(Path(settings.reference_out), is_reference_file)
    with RUN_LOCK, limit_cores(settings.cores), defer_collection():
        result = _compute_result(problem, settings)
        return _write_reference(result, Path(path)) if (path := settings.reference_out) else result


def _compute_result[P: Case](problem: P, settings: Settings) -> Result[P]:
    with show_progress(f"{problem.name}: computing the posterior"):
        exact = problem.exact
    if settings.exact_only:
        if exact.doubts:
            raise InputError(" ".join(exact.doubts))
        return Result(problem, settings)
    result = _check_problem(problem, settings)
    # The exact posterior has confirmed the density unless they differ; then PyTensor decides.
    if result.verdict != "agree" and not _verify_evaluator(result):
        return _check_problem(problem, settings)
    return result


def _write_reference[P: Case](result: Result[P], path: Path) -> Result[P]:
    from exactbayes.report.save import save_reference

    if result.exact.doubts:
        return result.add_notes(f"With no reference, {path} was not written.")
    with show_progress(f"{result.problem.name}: drawing from the posterior"):
        save_reference(result.exact.to_datatree(seed=result.seed), path)
    return result


def judge(
    trace: Trace,
    exact: ExactPosterior,
    *,
    resolution: float = TRACE_RESOLUTION,
    prob: float = 0.95,
    rename: Mapping[str, str] | None = None,
    only: Sequence[str] | None = None,
) -> Comparison:
    """Compare draws from any sampler with an exact posterior of any number of parameters.

    Args:
        trace: In any form that `check` takes.
        exact: The posterior.
        resolution: The bound on the CDF error that `agree` needs.
        prob: The mass of the equal-tailed interval.
        rename: From the trace's names to the model's.
        only: The variables to judge; by default all.

    Returns:
        The findings and the verdict.
    """
    from exactbayes.inputs.traces import read_trace

    require_argument(isinstance(exact, ExactPosterior), "exact", "an ExactPosterior", exact)
    require_argument(trace is not None, "trace", "draws", trace)
    settings = Settings(seed=0, resolution=resolution, prob=prob, rename=rename, only=only)
    return compare_draws(read_trace(trace), exact, settings)


def _get_target(problem: Case, settings: Settings) -> "Target":
    """A user's sampler meets the textbook's model, with its hazard."""
    return problem.pointwise_target if callable(settings.sampler) else problem.target


def _verify_evaluator[P: Case](result: Result[P]) -> bool:
    target = _get_target(result.problem, result.settings)
    points = [target.select_points(columns) for columns in (result.draws, result.exact.points)]
    return target.verify_evaluator(np.vstack([*points, target.initial]))


def _check_problem[P: Case](problem: P, settings: Settings) -> Result[P]:
    with show_progress(f"{problem.name}: building the PyMC model"):
        trace = None if settings.trace is None else _read_given_trace(settings, problem)
        target = _get_target(problem, settings)
        model_check = problem.check_model(target) if problem.exact.marginals else None

    def judge_trace(trace: "xr.DataTree") -> Result[P]:
        # Our own samplers accept only points that have a density.
        is_external = settings.trace is not None or callable(settings.sampler)
        only = settings.only or (None if is_external else problem.judged_parameters)
        comparison = compare_draws(
            trace,
            problem.exact,
            replace(settings, only=only),
            names=list(problem.exact.marginals) or target.scalars,
            model_check=model_check,
            run_score_test=problem.run_score_test,
            deterministics=() if only else problem.check_deterministics(trace, settings.rename),
            is_external=is_external,
        )
        if comparison.draws_verdict != "agree":
            comparison = replace(comparison, advice=tuple(problem.recommend(comparison)))
        return Result(problem, settings, target.model, trace, comparison)

    if trace is None:
        try:
            return _sample_until_decided(problem, target, judge_trace, settings)
        except SamplingError:
            if not problem.exact.doubts:
                raise
            # What defeated the reference, such as impossible data, has defeated the sampler too.
            findings = list_reference_failures(problem.exact)
            comparison = Comparison(findings=findings, resolution=settings.resolution)
            return Result(problem, settings, target.model, None, comparison)
    with show_progress(f"{problem.name}: judging the draws"):
        return judge_trace(trace)


def _read_given_trace(settings: Settings, problem: Case) -> "xr.DataTree":
    from exactbayes.density.unconstrained import (
        add_constrained_variables,
        has_transformed_variables,
    )
    from exactbayes.inputs.traces import read_trace

    trace = read_trace(settings.trace)
    if not has_transformed_variables(trace, settings.rename):
        return trace
    return add_constrained_variables(trace, problem.pointwise_target, settings.rename)


def _sample_until_decided[P: Case](
    problem: P,
    target: "Target",
    judge_trace: Callable[["xr.DataTree"], Result[P]],
    settings: Settings,
) -> Result[P]:
    """Make ever larger fresh runs while the evidence is weak. The first `disagree` is final."""
    from exactbayes.sampling.nuts import Nuts
    from exactbayes.sampling.samplers import choose_sampler, get_sampler_name, run_sampler

    problem_sampler = problem.build_sampler() if settings.sampler == "auto" else None
    sampler = problem_sampler or choose_sampler(settings.sampler, target, problem.build_nuts())
    name, chains = get_sampler_name(sampler), settings.chains or CHAINS
    default = problem.initial_draw_count * CHAINS / chains
    recorded = (
        (problem_sampler and problem.judged_parameters) or problem.exact.marginals or target.scalars
    )
    max_count = int(min(MAX_GROWTH * default, MAX_VALUES / chains / len(recorded)))
    requested = default * (SAMPLING_RESOLUTION / settings.resolution) ** 2
    draws = settings.draws or int(min(max(requested, 2_000), max_count))
    draws = draws if problem.exact.marginals else settings.draws or UNREFERENCED_DRAW_COUNT
    seeds = np.random.SeedSequence(settings.seed).generate_state(MAX_RUNS)
    diverged_before = False
    for runs in range(1, MAX_RUNS + 1):
        with show_progress(
            f"{problem.name}: sampling {chains} chains of {draws:,} draws with {name}"
        ):
            start, target.evaluations = time.perf_counter(), 0
            trace = run_sampler(sampler, target, draws, chains, int(seeds[runs - 1]))
            seconds, result = time.perf_counter() - start, judge_trace(trace)
        assert result.comparison
        growth = _choose_growth_factor(result.comparison)
        # More draws do not cure divergences; one larger run may still show the bias they cause.
        diverged = result.comparison.divergent
        is_final, diverged_before = problem.exact.doubts or (diverged and diverged_before), diverged
        if settings.draws or is_final or not growth or draws >= max_count:
            break
        if diverged and settings.sampler == "auto" and isinstance(sampler, Nuts):
            sampler = replace(sampler, target_accept=1 - (1 - sampler.target_accept) / 4)
        draws = int(min(draws * growth, max_count))
    return replace(result, sampler=name, runs=runs, seconds=seconds)


def _choose_growth_factor(comparison: Comparison) -> float | None:
    is_borderline = comparison.p_value is not None and comparison.p_value < RERUN_P_VALUE
    if comparison.verdict == "disagree" or (comparison.verdict == "agree" and not is_borderline):
        return None
    shortfall = (comparison.cdf_error_bound or 0) / comparison.resolution
    return float(np.clip(2 * shortfall**2, 2 if shortfall > 1 and not is_borderline else 4, 10))
