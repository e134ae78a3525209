"""What a run returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exactbayes.common.arrays import Array
from exactbayes.common.options import Settings
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.problem import Case, FitCheck, Headline, Plot, Story
from exactbayes.report.outcome import Outcome
from exactbayes.verdict.comparison import Comparison
from exactbayes.verdict.findings import Verdict

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr
    from matplotlib.figure import Figure
    from rich.console import Console

    from exactbayes.report.save import Report


MISFIT = "The model does not fit these data."


@dataclass(frozen=True, repr=False)
class Result[P: Case]:
    """With `exact_only`, there is no model, trace or comparison."""

    problem: P
    settings: Settings
    model: "pm.Model | None" = None
    trace: "xr.DataTree | None" = None
    comparison: Comparison | None = None
    sampler: str | None = None
    runs: int = 0
    seconds: float = 0.0
    """The time that the sampler took for its last run."""

    @cached_property
    def exact(self) -> ExactPosterior:
        """The posterior that the draws are compared with."""
        exact = self.problem.exact
        if exact.build_dataset or exact.doubts:
            return exact
        # A problem's posterior knows nothing of its model, which is built only when it is needed.
        return replace(exact, build_dataset=lambda x: self.problem.pointwise_target.gather_draws(x))

    @property
    def verdict(self) -> Verdict | None:
        """None if nothing was sampled."""
        return self.comparison.verdict if self.comparison else None

    @property
    def seed(self) -> int:
        """That which repeats this run."""
        return self.settings.seed

    @cached_property
    def story(self) -> Story:
        """Its answer begins with any misfit, and ends with its model and the other caveats."""
        story, facts = self.problem.story(self.settings.prob), {}
        misfits, caveats = (
            list(
                dict.fromkeys(c.caveat for c in self.fit_checks if c.caveat and c.is_misfit == flag)
            )
            for flag in (True, False)
        )
        opening = (
            [MISFIT, *misfits, "The figures that follow assume that the model fits."]
            if misfits
            else []
        )
        if model := self.headline.model:
            caveats.insert(0, f"This answer comes from {model}.")
            facts["Sampled model"] = "not that of the answer; it gives the table of parameters"
        answer = " ".join([*opening, story.answer, *caveats])
        return replace(story, answer=answer, facts={**story.facts, **facts})

    @cached_property
    def headline(self) -> Headline:
        """The leading quantities of the answer."""
        return self.problem.get_headline()

    @cached_property
    def fit_checks(self) -> Sequence[FitCheck]:
        """Whether the model suits the data."""
        return () if self.exact.doubts else self.problem.fit_checks()

    @cached_property
    def table(self) -> "pd.DataFrame | None":
        """A ranked row for each unit of the data; None if there are no such units."""
        return self.problem.table(self.settings.prob)

    @property
    def draws(self) -> dict[str, Array]:
        """The draws that were judged, by parameter, each indexed by chain and draw."""
        return dict(self.comparison.draws) if self.comparison else {}

    @cached_property
    def outcome(self) -> Outcome:
        """The plain record from which reports are made."""
        model_check = self.comparison.model if self.comparison else None
        return Outcome(
            name=self.problem.name,
            hazard=self.problem.hazard,
            story=self.story,
            headline=self.headline,
            fit_checks=self.fit_checks,
            table=self.table,
            ranking=self.problem.ranking,
            extras=self.problem.build_json_extras(self.settings.prob),
            exact=self.problem.exact,
            expected_posterior=model_check.expected_posterior if model_check else None,
            trace=self.trace,
            comparison=self.comparison,
            sampler=self.sampler,
            runs=self.runs,
            seed=self.seed,
            prob=self.settings.prob,
        )

    def add_notes(self, *notes: str) -> "Result[P]":
        """Return the result with further notes on its verdict.

        Args:
            *notes: Sentences, which come before those that it has.
        """
        if not self.comparison:
            return self
        return replace(
            self, comparison=replace(self.comparison, notes=(*notes, *self.comparison.notes))
        )

    def summary(self) -> "pd.DataFrame":
        """Exact beside MCMC, at full precision."""
        import pandas as pd

        rows = {
            (name, source): figures
            for name, sources in self.to_dict()["parameters"].items()
            for source, figures in sources.items()
            if figures
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        from exactbayes.report.record import build_json_record

        return build_json_record(self.outcome)

    @cached_property
    def full_trace(self) -> "xr.DataTree | None":
        """The content of `trace.nc`: the trace with its prior, predictive and pointwise groups."""
        if self.trace is None:
            return None
        from exactbayes.density.arviz_groups import MAX_OBSERVATIONS, add_arviz_groups

        pointwise = self.problem.observations <= MAX_OBSERVATIONS
        target = self.problem.pointwise_target if pointwise else self.problem.target
        return add_arviz_groups(self.trace, self.draws, target, pointwise, self.seed)

    @cached_property
    def report(self) -> "Report":
        """The outcome with its figures and its full trace."""
        from exactbayes.report.plots import collect_plots
        from exactbayes.report.save import Report

        problem_plots = self.problem.plots(self.settings.prob)
        return Report(
            self.outcome,
            collect_plots(self.outcome, problem_plots, self.full_trace),
            self.full_trace,
        )

    @property
    def plots(self) -> Mapping[str, Plot]:
        """The figures by name, not yet drawn."""
        return self.report.plots

    def plot(self, name: str) -> "Figure":
        """Return one of `plots`, drawn.

        Args:
            name: Its key.

        Raises:
            KeyError: There is no such plot.
        """
        from exactbayes.report.fonts import add_fallback_fonts
        from exactbayes.report.style import enable_notebook_display

        # The others need the whole trace's groups, which are slow to make.
        plot = self.problem.plots(self.settings.prob).get(name) or self.plots.get(name)
        if plot is None:
            raise KeyError(f"no plot {name!r}; there are {', '.join(self.plots)}")
        return enable_notebook_display(add_fallback_fonts(plot.draw()))

    def save(self, folder: str | PathLike[str], command: str | None = None) -> Path:
        """Return the path of the report, after writing it, the figures, the trace and the JSON.

        Args:
            folder: It is created if it does not exist.
            command: The command line that reproduces the run, for the page.
        """
        from exactbayes.report.save import save_report

        return save_report(self.report, Path(folder), command)

    def save_figures(self, folder: str | PathLike[str]) -> None:
        """Write only the problem's own figures, as PNG.

        Args:
            folder: It is created if it does not exist.
        """
        from exactbayes.report.save import save_figures

        save_figures(self.problem.plots(self.settings.prob), Path(folder))

    def show(self, console: "Console") -> None:
        """Print the answer and the verdict.

        Args:
            console: Where to print.
        """
        from exactbayes.report.terminal import show_outcome

        show_outcome(self.outcome, console)

    def __repr__(self) -> str:
        from exactbayes.report.terminal import capture_text

        return capture_text(self.show)

    def _repr_html_(self) -> str:
        from exactbayes.report.page import render_notebook_view

        return render_notebook_view(self.outcome)
