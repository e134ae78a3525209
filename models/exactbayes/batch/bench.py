"""Run samplers over the collection, and score them against the exact answers."""

import math
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import exactbayes
from exactbayes.batch.result_table import ResultTable, describe_failure
from exactbayes.checking.model_files import load_sampler
from exactbayes.common.arguments import validate_arguments
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.common.errors import DiscreteParameterError, InputError, require_positive
from exactbayes.common.options import SAMPLERS, Files, SamplerChoice, Settings, Trace
from exactbayes.common.validation import require_argument
from exactbayes.density.target import Target
from exactbayes.report.story import Plot
from exactbayes.report.style import create_figure, escape_label
from exactbayes.sampling.nuts import Nuts
from exactbayes.sampling.samplers import choose_sampler, get_sampler_name

DEFAULT_TIMEOUT = 120.0  # seconds
VERDICT_MARKERS = {
    "agree": ("o", "#009E73"),
    "disagree": ("X", "#000000"),
    "inconclusive": ("D", "#E69F00"),
}


@validate_arguments
def bench(
    sampler: SamplerChoice | Sequence[SamplerChoice] | Mapping[str, SamplerChoice],
    problems: Sequence[str] | None = None,
    *,
    budget: float = DEFAULT_TIMEOUT,
    seed: int | None = None,
    resolution: float | None = None,
    cores: int | None = None,
) -> ResultTable:
    """Run samplers on the textbook models of the collection. `.table` is the scorecard.

    Args:
        sampler: A function, the name of one of ours, or several in a list or a dict.
        problems: Their names; by default, all.
        budget: The seconds that a sampler may spend on one problem.
        seed: The same seed gives the same draws.
        resolution: The CDF error bound that agree needs.
        cores: The number of CPU cores to use; by default, all that are usable.

    Returns:
        A row for each sampler and problem.

    Raises:
        InputError: A sampler, a problem or an option is unknown or invalid.

    >>> bench("nutpie", ["accidents"], seed=1).table.loc["accidents", "verdict"]
    'agree'
    """
    require_positive(budget=budget)
    problems = (
        [problems] if isinstance(problems, str) else PROBLEMS if problems is None else problems
    )
    is_list = isinstance(problems, Collection) and len(problems)
    require_argument(is_list, "problems", "one or more names of problems", problems)
    is_choice = callable(sampler) or (isinstance(sampler, Collection) and len(sampler))
    require_argument(is_choice, "sampler", "one or more functions or names of samplers", sampler)
    if unknown := [name for name in problems if name not in PROBLEMS]:
        raise InputError(f"there is no problem {unknown[0]!r}; see `exactbayes list`")
    if isinstance(sampler, Mapping):
        entries = list(sampler.items())
    else:
        entries = [
            (get_sampler_name(s), s)
            for s in ([sampler] if isinstance(sampler, str) or callable(sampler) else sampler)
        ]
    for _, choice in entries:
        settings = Settings.from_options(
            {"sampler": choice, "seed": seed, "resolution": resolution, "cores": cores}
        )
        seed = settings.seed
    rows = [
        _build_row(problem, name, TimedSampler(choice, budget), settings)
        for problem in problems
        for name, choice in entries
    ]
    table = pd.DataFrame(rows).set_index("problem")
    caption = (
        "Green circles agree, black crosses disagree, amber diamonds are inconclusive, and a "
        "dash gave no draws."
    )
    return ResultTable(
        f"Samplers against exact posteriors, seed {seed}",
        table,
        Plot(caption, partial(_plot_verdicts, table)),
    )


def bench_files(
    samplers: Files = (),
    *,
    problem: Sequence[str] | None = None,
    budget: float = DEFAULT_TIMEOUT,
    seed: int | None = None,
    resolution: float | None = None,
    cores: int | None = None,
) -> ResultTable:
    """Score samplers on the whole collection. Files are run as Python.

    Args:
        samplers: Python files that each define `sampler`, or the names of ours.
        problem: Run just this problem. Repeat it.
        budget: The seconds that a sampler may spend on one problem, 120 by default.
        seed: The same seed gives the same draws.
        resolution: The CDF error bound that agree needs, 0.03 by default.
        cores: The number of CPU cores to use; by default, all that are usable.

    Returns:
        A row for each sampler and problem.

    Raises:
        InputError: A sampler, a problem or an option is unknown or invalid.
    """
    if not samplers:
        raise InputError(
            f"name a Python file that defines `sampler`, or one of {', '.join(SAMPLERS)}"
        )
    stems = [Path(name).stem for name in samplers]
    names = stems if len(set(stems)) == len(stems) else samplers
    entries = {
        name: _load_sampler_or_error(given) for name, given in zip(names, samplers, strict=True)
    }
    return bench(
        entries, problem or None, budget=budget, seed=seed, resolution=resolution, cores=cores
    )


def _load_sampler_or_error(given: str) -> SamplerChoice:
    """A file that is there but fails to load gets rows that say so."""
    try:
        return load_sampler(given)
    except InputError as error:
        if not Path(given).is_file():
            raise
        failure = error

    def raise_error(*_: object) -> None:
        raise failure

    return raise_error


class SamplerTimeout(BaseException):
    """No Exception, so that a sampler's own handlers let it through."""


@dataclass
class TimedSampler:
    """A sampler that is stopped once it has used up its seconds, over all its runs."""

    choice: SamplerChoice
    remaining_seconds: float
    has_discrete_parameters: bool = False

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> Trace:
        """Return the sampler's draws, and record its time.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.

        Raises:
            SamplerTimeout: The time is used up.
        """
        self.has_discrete_parameters = target.discrete_count > 0
        sampler = choose_sampler(self.choice, target, Nuts())
        target.logp(target.initial)  # our own compiling is not the sampler's time
        start = time.perf_counter()
        try:
            with _interrupt_after(self.remaining_seconds), redirect_stdout(sys.stderr):
                output = sampler(target, draws, chains, seed)
        finally:
            self.seconds = time.perf_counter() - start
            self.remaining_seconds -= self.seconds
        if self.remaining_seconds <= 0:
            raise SamplerTimeout
        return output


@contextmanager
def _interrupt_after(seconds: float) -> Iterator[None]:
    """Only the main thread of a Unix can be interrupted. Elsewhere a run is scored once it ends."""
    if (
        not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return

    def stop(*_: object) -> None:
        raise SamplerTimeout

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _build_row(
    problem: str, name: str, timed: TimedSampler, settings: Settings
) -> dict[str, object]:
    figures = dict.fromkeys(["cdf_error", "ess", "ess_per_second", "ess_per_evaluation"], math.nan)
    row, budget = (
        {"problem": problem, "sampler": name, "verdict": "error", **figures},
        timed.remaining_seconds,
    )
    over_budget = {"verdict": "over budget", "reason": f"It ran past its budget of {budget:g} s."}
    try:
        result = getattr(exactbayes, problem)(
            sampler=timed, seed=settings.seed, resolution=settings.resolution, cores=settings.cores
        )
    except (Exception, SystemExit, SamplerTimeout) as error:
        if (
            timed.remaining_seconds <= 0
        ):  # whatever it raised: compiled code wraps what interrupts it
            return row | over_budget
        # A user's sampler can say only in words that it needs continuous parameters.
        is_refusal = isinstance(error, DiscreteParameterError) or "discrete" in str(error).lower()
        verdict = "unsupported" if timed.has_discrete_parameters and is_refusal else "error"
        return row | {"verdict": verdict, "reason": describe_failure(error)}
    comparison, statistics = result.comparison, result.trace.children.get("sample_stats", {})
    ess = min(estimate.ess_bulk for estimate in comparison.estimates.values())
    evaluations = (
        float(statistics["n_steps"].sum())
        if "n_steps" in statistics
        else result.problem.pointwise_target.evaluations
    )
    return row | {
        "verdict": result.verdict,
        "cdf_error": comparison.cdf_error_bound or math.nan,
        "ess": round(ess) if math.isfinite(ess) else ess,
        "ess_per_second": ess / getattr(timed, "seconds", result.seconds),
        "ess_per_evaluation": ess / evaluations if evaluations > 1 else math.nan,
        "reason": " ".join(comparison.reasons[:1]),
    }


def _plot_verdicts(table: pd.DataFrame) -> Figure:
    problems, samplers = list(table.index.unique()), list(table["sampler"].unique())
    figure, (ax,) = create_figure(height=1.4 + 0.26 * len(problems))
    for problem, row in table.iterrows():
        marker, colour = VERDICT_MARKERS.get(row["verdict"], ("_", "#808080"))
        ax.plot(
            samplers.index(row["sampler"]),
            problems.index(problem),
            marker,
            color=colour,
            markersize=9,
        )
    ax.set_xticks(
        range(len(samplers)), [escape_label(name, 16) for name in samplers], rotation=30, ha="right"
    )
    ax.set_yticks(range(len(problems)), problems)
    ax.set(xlim=(-0.6, len(samplers) - 0.4), ylim=(len(problems) - 0.4, -0.6))
    return figure
